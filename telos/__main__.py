from telos.cli.main import main

main()
