from vitalscape.cli import main

raise SystemExit(main())
