from devloop.cli.main import main

main()
