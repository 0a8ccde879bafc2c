fill(document.querySelector('main'),
    header(), findingCards(), sweepCard(), mapCard(), workspaceCard(), rooflineCard(), tableCard());
