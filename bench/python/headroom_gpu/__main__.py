from headroom_gpu.command import main

main()
