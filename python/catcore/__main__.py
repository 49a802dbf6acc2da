import sys

from catcore.cli import main

sys.exit(main())
