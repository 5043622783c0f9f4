"""How well `best` cuts a graph and packs bins, beside first fit, METIS and known optima.

    python benchmarks/allocator.py DATA

DATA/graphs holds 4elt.graph, from METIS. DATA/packing holds Panigrahy_instances.tar.gz and
Panigrahy_summary_known.csv, from Vectorpack/experiments_vector_paper.
"""

import argparse
import csv
import sys
import tarfile
import time
from collections import Counter
from pathlib import Path

import pymetis

from reconciler.allocator.allocate import allocate
from reconciler.allocator.network import parse_network
from reconciler.allocator.packing import pack
from reconciler.model.fleet import Node
from reconciler.planner.state.fits import Fit

HOSTS, HEADROOM = 32, 1.03


def compare_cuts(path):
    network = parse_network(path.read_text(), str(path))
    cpus = int(HEADROOM * len(network.machines) / HOSTS)
    hosts = [Node(f"h{number}", cpus=cpus) for number in range(HOSTS)]
    cuts = {"METIS": pymetis.part_graph(HOSTS, [list(edges) for edges in network.links])[0]}
    print(f"{path.name} over {HOSTS} hosts of {cpus}\n  {'METIS':10} cut {cuts['METIS']:7,}")
    for algorithm in ("first_fit", "best"):
        began = time.process_time()
        places = [vm.hostname for vm in allocate(network, hosts, 1.0, algorithm).vms]
        seconds = time.process_time() - began
        assert max(Counter(places).values()) <= cpus
        cuts[algorithm] = sum(
            places[one] != places[other]
            for one, edges in enumerate(network.links)
            for other in edges
            if one < other
        )
        print(f"  {algorithm:10} cut {cuts[algorithm]:7,}  in {seconds:.2f} s of CPU")
    of_first_fit, of_metis = cuts["best"] / cuts["first_fit"], cuts["best"] / cuts["METIS"]
    print(f"  best is {of_first_fit:.3f} of first fit (at most 0.5)")
    print(f"  best is {of_metis:.3f} of METIS (at most 1.1)")
    return of_first_fit <= 0.5 and of_metis <= 1.1


def instances(folder, sizes):
    """Each instance with a known optimum: its row of the table, its items and the bin."""
    with (folder / "Panigrahy_summary_known.csv").open() as file:
        rows = {row["instance_name"]: row for row in csv.DictReader(file, delimiter="\t")}
    with tarfile.open(folder / "Panigrahy_instances.tar.gz") as archive:
        for member in archive:
            row = rows.get(name := Path(member.name).stem)
            if row and int(name.split("_")[1]) in sizes and int(row["OPT"]) > 0:
                lines = [list(map(int, line.split())) for line in archive.extractfile(member)]
                items = [line[:-1] for line in lines[3:] if line for _ in range(line[-1])]
                yield row, items, lines[1]


def first_fit(items, capacity):
    rooms = [list(capacity) for _ in items]
    places = []
    for item in items:
        place = Fit("first_fit").pick(
            len(rooms), lambda place, item=item: all(map(int.__le__, item, rooms[place]))
        )
        rooms[place] = list(map(int.__sub__, rooms[place], item))
        places.append(place)
    return places


def bins_used(items, capacity, places):
    for place in set(places):
        held = [item for item, where in zip(items, places, strict=True) if where == place]
        assert all(map(int.__le__, map(sum, zip(*held, strict=True)), capacity))
    return len(set(places))


def compare_packings(folder, sizes):
    bins, seconds = Counter(), []
    for row, items, capacity in instances(folder, sizes):
        began = time.process_time()
        places = pack(items, [capacity] * len(items))
        seconds.append(time.process_time() - began)
        bins["optimum"] += int(row["OPT"])
        bins["first fit"] += bins_used(items, capacity, first_fit(items, capacity))
        bins["best published"] += int(row["best_overall"])
        bins["best"] += bins_used(items, capacity, places)
    print(f"{len(seconds)} packing instances of {' and '.join(map(str, sizes))} items")
    for name, count in bins.items():
        print(f"  {name:15} {count:7,} bins  {count / bins['optimum'] - 1:+.2%}")
    print(f"  CPU seconds each: mean {sum(seconds) / len(seconds):.2f}, most {max(seconds):.2f}")
    return bins["best"] <= 1.03 * bins["optimum"] and max(seconds) < 1


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--items", type=int, nargs="+", default=[60, 120])
    arguments = parser.parse_args()
    cuts = compare_cuts(arguments.data / "graphs" / "4elt.graph")
    packings = compare_packings(arguments.data / "packing", arguments.items)
    sys.exit(0 if cuts and packings else "A target was missed.")


if __name__ == "__main__":
    main()
