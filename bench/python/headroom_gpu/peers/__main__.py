"""For `headroom list backends`: each peer's name, its version if it is installed, and how to install it."""

from headroom_gpu.peers import PEERS

for name, peer in PEERS.items():
    print(name, peer.version() or "", peer.how_to_install, sep="\t")
