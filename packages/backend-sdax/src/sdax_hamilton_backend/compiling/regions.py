"""Groups steps into regions: runs of them that gain nothing from being scheduled apart."""

from collections import Counter
from collections.abc import Collection, Sequence

from attrs import define

_REACH = 1024
"""How many regions back an ancestor is remembered. One forgotten only costs a needless edge."""


@define
class Region:
    """`steps` run in turn, once every region in `parents` has ended."""

    steps: list[int]
    parents: tuple[int, ...]
    waits: bool


def partition(parents: Sequence[Collection[int]], waits: Sequence[bool]) -> list[Region]:
    """Regions in dependency order: all follow the first, and all precede the last.

    Two steps that wait, with no path between them, never delay each other. Here 1 and 2 wait:

    >>> regions = partition([[], [0], [0], [1], [3, 2]], [False, True, True, False, False])
    >>> [(region.steps, region.parents) for region in regions]
    [([0], ()), ([1, 3], (0,)), ([2], (0,)), ([4], (1, 2))]
    """
    if not any(waits):
        return [Region(list(range(len(waits))), (), False)]
    regions = [Region([i], tuple(sorted(needs)), waits[i]) for i, needs in enumerate(parents)]
    for rewrite in (_merge_chains, _add_end, _absorb_instant, _merge_chains):
        regions = rewrite(regions)
    return regions


def _merge_chains(regions: list[Region]) -> list[Region]:
    """Join each only child to its only parent."""
    children = Counter(parent for region in regions for parent in region.parents)
    merged: list[Region] = []
    home: list[int] = []
    for region in regions:
        if len(region.parents) == 1 and children[region.parents[0]] == 1:
            home.append(home[region.parents[0]])
            merged[home[-1]].steps += region.steps
            merged[home[-1]].waits |= region.waits
        else:
            home.append(len(merged))
            merged.append(Region(region.steps, (*(home[p] for p in region.parents),), region.waits))
    return merged


def _add_end(regions: list[Region]) -> list[Region]:
    needed = {parent for region in regions for parent in region.parents}
    return [*regions, Region([], tuple(i for i in range(len(regions)) if i not in needed), False)]


def _absorb_instant(regions: list[Region]) -> list[Region]:
    """Run what never waits at the end of the latest region that it needs, or else at the start."""
    kept = [Region([], (), False)]
    ancestors = [0]  # Bit k stands for the region k places before.
    joins: dict[tuple[int, ...], int] = {(0,): 0}
    home: list[int] = []
    for region in regions:
        index = len(kept)
        needed = {home[parent] for parent in region.parents} - {0}
        near = [parent for parent in needed if index - parent < _REACH]
        implied = 0
        for parent in near:
            implied |= ancestors[parent] << (index - parent)
        latest = tuple(sorted(p for p in needed if not implied >> (index - p) & 1)) or (0,)
        if not region.waits and latest in joins:
            home.append(joins[latest])
            kept[home[-1]].steps += region.steps
            continue
        home.append(index)
        kept.append(Region(region.steps, latest, region.waits))
        ancestors.append((implied | sum(1 << (index - p) for p in near)) & ((1 << _REACH) - 1))
        joins[index,] = index
        if not region.waits:
            joins[latest] = index
    return kept
