import numpy as np

from rtlms.experiments.looks import looks
from rtlms.experiments.outcome import Line, Outcome, Panel
from rtlms.filters.catalogue import BUILT_IN


def figures(**labels):
    x = np.arange(2.0)
    panels = {
        name: [Panel("", "frame", "msd_db", [Line(label, x, x) for label in each])]
        for name, each in labels.items()
    }
    return looks(Outcome(panels))


def test_a_filter_has_one_colour_by_title_or_name_whatever_stands_beside_it():
    titles = figures(a=[each.title for each in BUILT_IN.values()])["a"]
    for name, algorithm in BUILT_IN.items():
        alone = figures(b=["mine", f"{name},mu=0.1"])["b"][f"{name},mu=0.1"]
        assert alone == titles[algorithm.title]
    assert len({each["color"] for each in titles.values()}) == len(BUILT_IN)


def test_variants_share_a_colour_and_no_two_lines_of_a_figure_look_alike():
    variants, others = [f"GS-LMS, mu {mu}" for mu in (0.6, 1.4, 2)], [f"own {n}" for n in range(9)]
    found = figures(a=variants + others, b=others[3:4])
    assert len({found["a"][label]["color"] for label in variants}) == 1
    assert len({tuple(each.values()) for each in found["a"].values()}) == 12
    assert found["b"]["own 3"]["color"] == found["a"]["own 3"]["color"]
