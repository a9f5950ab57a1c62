from ivtk.cli.main import main

main()
