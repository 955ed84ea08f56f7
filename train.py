"""python train.py [CONFIG.yaml] [key=value ...]; the same as `symtorch train`."""

import sys

from symtorch.cli import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
