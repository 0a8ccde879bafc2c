fill(document.querySelector('main'),
    header(), findingCards(), backendsCard(), edgesCard(), memoryCard(),
    kernelsCard(), tpotCard(), skipCard(), mapCard(), workspaceCard(), rooflineCard(), tableCard());
