"""Tables 3, 4 and 5 of Ding et al. (2016), beside the published figures.

python examples/reproduce_ding.py                                  # every cell; hours
python examples/reproduce_ding.py --data rectangles --model wrbm   # one cell

Run it again to go on where it stopped. docs/results/papers.md has the protocol.
"""

from reproduction import command, ding_plan, ding_report

if __name__ == "__main__":
    command.main("ding", __doc__, ding_plan, ding_report.report)
