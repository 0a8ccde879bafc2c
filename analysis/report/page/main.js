fill(document.querySelector('main'),
    header(), findingCards(), backendsCard(), kernelsCard(), tpotCard(), skipCard(), mapCard(), workspaceCard(), rooflineCard(), tableCard());
