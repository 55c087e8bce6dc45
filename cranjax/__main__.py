from cranjax.cli.main import main

main()
