fill(document.querySelector('main'),
    header(), findingCards(), backendsCard(), edgesCard(), memoryCard(), tracesCard(),
    kernelsCard(), tpotCard(), skipCard(), mapCard(), workspaceCard(), rooflineCard(), tableCard());
