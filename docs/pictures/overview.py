"""Draw the README's picture: python docs/pictures/overview.py"""

from pathlib import Path

import matplotlib.pyplot as plt

import gqsim as gq

net = gq.example("recurrent")
short = gq.simulate(net, 22, seed=2, trace=True)
layout = [["network", "law"], ["path", "path"], ["spikes", "spikes"]]
figure, panels = plt.subplot_mosaic(layout, figsize=(9, 5.8), height_ratios=[2.4, 1.5, 1], layout="constrained")
gq.plot.network(net, ax=panels["network"])
gq.plot.length_distribution(gq.simulate(net, 5e3, seed=1, histogram=True), "web", ax=panels["law"])
gq.plot.sample_path(short, "web", ax=panels["path"]).set_xlabel("")
gq.plot.raster(short, ax=panels["spikes"])
figure.savefig(Path(__file__).with_suffix(".png"), dpi=100, metadata={"Software": None})
