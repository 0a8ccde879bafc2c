fill(document.querySelector('main'),
    header(), findingCards(), kernelsCard(), tpotCard(), skipCard(), mapCard(), workspaceCard(), rooflineCard(), tableCard());
