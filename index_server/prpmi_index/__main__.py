"""`python -m prpmi_index` is `prpmi-index`."""

from prpmi_index.cli import main

main(prog_name="prpmi-index")
