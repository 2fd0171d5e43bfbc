import sys

from keras_rbm_cli import main

sys.exit(main())
