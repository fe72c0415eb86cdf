from armorbench.cli import main

main()
