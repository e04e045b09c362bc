"""`python -m offmc`."""

from offmc.cli import main

raise SystemExit(main())
