"""Table I and the three figures of Niu et al., beside the published figures and baselines.

python examples/reproduce_niu.py                    # every cell
python examples/reproduce_niu.py --model spc_grbm   # one cell

Run it again to go on where it stopped. docs/results/papers.md has the protocol.
"""

from reproduction import command, niu_plan, niu_report

if __name__ == "__main__":
    command.main("niu", __doc__, niu_plan, niu_report.report)
