fill(document.querySelector('main'),
    header(), findingCards(), backendsCard(), edgesCard(),
    kernelsCard(), tpotCard(), skipCard(), mapCard(), workspaceCard(), rooflineCard(), tableCard());
