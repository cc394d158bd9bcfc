import sys

from augsuite import main

sys.exit(main())
