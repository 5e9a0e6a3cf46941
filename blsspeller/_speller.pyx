"""Spells every IUPAC word of every family at once, in one walk of a generalized suffix tree.

The tree is built lazily from the top, and never stored. A node is the list of the suffixes, of all
families and both strands, that have the node's key: some exact letters at set offsets. The offsets
alone are its shape. A degenerate letter is never spelled on the way down; its place is a hole in
the shape, or lies beside it:

    key  C G . . T A        stands for  CGRYTAN, NCGNNTA, CGWSTAK, CGAWTAK, ...

A child is found by dealing the list four ways by one more offset, and dropping the families that
can no longer conserve anything. At a node, each frame then counts some hundred words in one pass,
by filling in the open places all ways at once. A node sees every family, so its counts are final,
and no word is ever written down for one family.

The parts are in `kernel/`:

    suffixes, gathering, pruning         a node's list
    counting, marking, pairs, counts     F of a frame's words
    words, tally, census, recorders      what is kept of F

`discovery/patterns.py` plans the shapes and frames.
"""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy

from blsspeller._bls cimport Scorers, Scoring
from blsspeller.kernel.arrays cimport address, aligned_address
from blsspeller.kernel.counting cimport Counter, count, prepare_counter
from blsspeller.kernel.counts cimport Counts, families_at, saturate, start_counts
from blsspeller.kernel.gathering cimport Gathering, Text, gather
from blsspeller.kernel.marking cimport Frame, Page
from blsspeller.kernel.pruning cimport prune
from blsspeller.kernel.suffixes cimport MAX_UNITS, WINDOW, Prefix, select, split
from blsspeller.kernel.vector cimport widest_vector

import numpy as np

include "kernel/recorders.pxi"

cdef enum:
    WORK_BETWEEN_SIGNALS = 1 << 20  # in suffixes
    WORK_OF_A_FRAME = 200
    SLACK = 16


cdef struct Shape:
    int32_t last_offset
    int32_t first_child
    int32_t children
    int32_t first_frame
    int32_t frames


def most_lanes():
    """The bytes in this processor's widest vector, of those that the module is built for."""
    return widest_vector()


cdef padded_list(int64_t size):
    """Loops over a list may stray a few suffixes past either end."""
    return np.empty(size + 2 * SLACK, np.uint64)[SLACK:SLACK + size]


@cython.final
cdef class Speller:
    """Holds one gathered list at a time, of at most `capacity` suffixes, and walks below it."""

    cdef Text text
    cdef Gathering gathered
    cdef const Scoring* scoring
    cdef Counter* counter
    cdef Page* pages
    cdef const Shape* shapes
    cdef const Frame* frames
    cdef uint64_t* children[WINDOW]  # by depth: four lists
    cdef int64_t child_capacities[WINDOW]
    cdef int composition_steps[4]
    cdef int64_t crowded  # a longer list has so many suffixes a unit that few units would go
    cdef int64_t work
    cdef int64_t leaves
    cdef dict owned
    cdef readonly int64_t families

    def __init__(self, strands, Scorers scorers, plan, int64_t capacity):
        self.text.letters = <uint8_t*>address(strands.letters, "uint8")
        self.text.blanks = <uint8_t*>address(strands.blanks, "uint8")
        self.text.strand_starts = <int64_t*>address(strands.strand_starts, "int64")
        self.text.gene_leaves = <uint8_t*>address(strands.gene_leaves, "uint8")
        self.text.family_genes = <int64_t*>address(strands.family_genes, "int64")
        self.families = self.text.families = len(strands.family_genes) - 1
        self.text.aligned = strands.aligned
        self.text.anchor = plan.anchor
        self.text.shortest_word = min(plan.space.lengths)
        self.text.window_mask = 4 ** (plan.anchor + max(plan.space.lengths)) - 1
        self.leaves = strands.gene_leaves.max(initial=0) + 1
        self.scoring = &scorers.scoring
        self.shapes = <Shape*>address(plan.shapes, "int32")
        self.frames = <Frame*>address(plan.frames, "int32")
        self.composition_steps = plan.composition_steps
        self.gathered.capacity = max(capacity, strands.largest_family)
        self.owned = {
            "input": (strands, scorers, plan),
            "suffixes": padded_list(self.gathered.capacity),
            "units": np.empty(MAX_UNITS + 1, np.int32),
            "counter": np.zeros(sizeof(Counter) + 64, np.uint8),
            "pairs": padded_list(self.families),
            "others": padded_list(self.families),
            "counts": np.zeros((2, sizeof(Counts) + 64), np.uint8),
            "pages": np.zeros(sizeof(Page) * len(plan.pages.rows), np.uint8),
            "masks": np.empty(plan.pages.column_masks.size + 64, np.uint8),
        }
        self.gathered.suffixes = <uint64_t*>address(self.owned["suffixes"], "uint64")
        self.gathered.unit_families = <int32_t*>address(self.owned["units"], "int32")
        self.counter = <Counter*>aligned_address(self.owned["counter"])
        for i, space in enumerate(self.owned["counts"]):
            self.counter.counts[i] = <Counts*>aligned_address(space)
        self.counter.pairs = <uint64_t*>address(self.owned["pairs"], "uint64")
        self.counter.others = <uint64_t*>address(self.owned["others"], "uint64")
        self.counter.families = self.families
        self.counter.scoring = self.scoring
        self.counter.unit_families = self.gathered.unit_families
        prepare_counter(self.counter, self.text.aligned)
        self.pages = <Page*>address(self.owned["pages"], "uint8")
        cdef uint8_t* masks = <uint8_t*>aligned_address(self.owned["masks"])
        memcpy(masks, address(plan.pages.column_masks, "uint8"), plan.pages.column_masks.size)
        for page, rows in enumerate(plan.pages.rows):
            self.pages[page] = Page(
                rows, plan.pages.columns, plan.pages.used_columns[page], plan.pages.lanes[page],
                plan.pages.open_places[page],
                masks + <int64_t>(page * plan.pages.column_masks[0].size),
            )

    def gather(self, key, int64_t family):
        """The list of a key's node from `family` on, and the first family that did not fit.

        A key is pairs of offset and base. The list is good until the next is gathered.
        """
        cdef Prefix prefix = self.prefix_of(key)
        cdef int64_t size
        with nogil:
            family = gather(&self.text, &prefix, family, &self.gathered)
            self.crowded = 0 if self.text.aligned else 2 * self.leaves * self.gathered.units
            size = self.pruned(self.gathered.suffixes, self.gathered.size)
        return self.owned["suffixes"][:size], family

    def split(self, const uint64_t[::1] suffixes, int depth, int offset):
        """The lists of a node's four children. They are good until the next of this depth."""
        cdef int64_t sizes[4]
        self.make_room(depth, suffixes.shape[0])
        with nogil:
            self.split_and_prune(&suffixes[0], suffixes.shape[0], depth, offset, sizes)
        lists = self.owned[depth].reshape(4, -1)
        return [lists[base, :sizes[base]] for base in range(4)]

    def select(self, const uint64_t[::1] suffixes, int depth, key):
        """As `split`, but for one node that may be far below."""
        cdef Prefix prefix = self.prefix_of(key)
        cdef int64_t size
        self.make_room(depth, suffixes.shape[0])
        with nogil:
            size = select(&suffixes[0], suffixes.shape[0], &prefix, self.children[depth])
            size = self.pruned(self.children[depth], size)
        return self.owned[depth][:size]

    def count(self, const uint64_t[::1] suffixes, frame, lanes, totals):
        """Add F of some lanes of a frame to `totals[lane][threshold]`."""
        cdef Frame alone = Frame(frame[0], frame[1], frame[2], frame[3], frame[4:8], 0)
        cdef const int64_t[::1] chosen = lanes
        cdef uint32_t[:, ::1] out = totals
        cdef int64_t i, threshold
        if suffixes.shape[0] == 0:
            return
        with nogil:
            self.count_frame(&alone, &suffixes[0], suffixes.shape[0])
            for i in range(chosen.shape[0]):
                for threshold in range(self.scoring.thresholds):
                    out[i, threshold] += families_at(self.counter.counts[0], threshold, chosen[i])

    def record(self, Recorder recorder, int frame, key, const uint32_t[:, ::1] totals):
        """Record F of a frame, as summed by `count` over lists too large to gather at once."""
        cdef int64_t lane, threshold
        cdef Prefix prefix = self.prefix_of(key)
        cdef Counts* counts = self.counter.counts[0]
        start_counts(counts, &self.pages[self.frames[frame].page])
        counts.families, counts.is_large = self.text.families, True
        for lane in range(counts.page.lanes):
            for threshold in range(self.scoring.thresholds):
                counts.large[threshold][lane] = totals[lane, threshold]
        saturate(counts)
        recorder.record(counts, &self.frames[frame], prefix.letters, prefix.composition)

    def walk(self, Recorder recorder, int shape, key, const uint64_t[::1] suffixes):
        """Record every word at and below the node of a key, given its whole list."""
        cdef Prefix prefix = self.prefix_of(key)
        if suffixes.shape[0]:
            with nogil:
                self.visit(
                    recorder, &self.shapes[shape], &suffixes[0], suffixes.shape[0], prefix.length,
                    prefix.letters, prefix.composition,
                )

    cdef int visit(
        self,
        Recorder recorder,
        const Shape* shape,
        const uint64_t* suffixes,
        int64_t size,
        int depth,
        uint32_t key,
        int composition,
    ) except -1 nogil:
        cdef const Frame* frame = &self.frames[shape.first_frame]
        cdef const Shape* child
        cdef int64_t sizes[4]
        cdef int i, base, below
        while frame < &self.frames[shape.first_frame + shape.frames]:
            if recorder.wants(frame, composition):
                self.count_frame(frame, suffixes, size)
                for i in range(1 + frame.riders):
                    recorder.record(self.counter.counts[i], frame + i, key, composition)
                self.spend(size + WORK_OF_A_FRAME)
            frame += 1 + frame.riders
        if shape.children:
            self.make_room(depth, size)
        for i in range(shape.children):
            child = &self.shapes[shape.first_child + i]
            self.split_and_prune(suffixes, size, depth, child.last_offset, sizes)
            self.spend(size)
            for base in range(4):
                below = composition + self.composition_steps[base]
                if sizes[base] and recorder.reachable[below]:
                    self.visit(
                        recorder, child, self.child(depth, base), sizes[base], depth + 1,
                        key | <uint32_t>base << 2 * child.last_offset, below,
                    )
        return 0

    cdef inline uint64_t* child(self, int depth, int base) noexcept nogil:
        return self.children[depth] + base * self.child_capacities[depth]

    cdef void split_and_prune(
        self, const uint64_t* suffixes, int64_t size, int depth, int offset, int64_t* sizes
    ) noexcept nogil:
        cdef uint64_t* ends[4]
        cdef int base
        for base in range(4):
            ends[base] = self.child(depth, base)
        split(suffixes, size, offset, ends)
        for base in range(4):
            sizes[base] = self.pruned(self.child(depth, base), ends[base] - self.child(depth, base))

    cdef inline int64_t pruned(self, uint64_t* suffixes, int64_t size) noexcept nogil:
        if 0 < self.crowded < size:
            return size
        return prune(suffixes, size, self.scoring, self.gathered.unit_families)

    cdef void count_frame(
        self, const Frame* frame, const uint64_t* suffixes, int64_t size
    ) noexcept nogil:
        count(self.counter, self.pages, frame, suffixes, size)

    cdef inline int spend(self, int64_t work) except -1 nogil:
        """Let Ctrl-C through now and then."""
        self.work += work
        if self.work > WORK_BETWEEN_SIGNALS:
            self.work = 0
            with gil:
                PyErr_CheckSignals()
        return 0

    cdef inline int make_room(self, int depth, int64_t size) except -1 nogil:
        # Any child may get all suffixes, but only the pages that are written take up memory.
        # The odd size keeps the four lists from competing for the same cache sets.
        if size + SLACK >= self.child_capacities[depth]:
            with gil:
                self.owned[depth] = padded_list(4 * (((size + size // 4) | 511) + 137))
                self.children[depth] = <uint64_t*>address(self.owned[depth], "uint64")
                self.child_capacities[depth] = len(self.owned[depth]) // 4
        return 0

    cdef Prefix prefix_of(self, key) except *:
        cdef Prefix prefix
        cdef int offset, base
        prefix.length = prefix.mask = prefix.letters = prefix.composition = 0
        prefix.end = self.text.anchor + 1
        for offset, base in key:
            prefix.offsets[prefix.length] = offset
            prefix.length += 1
            prefix.mask |= <uint64_t>3 << 2 * offset
            prefix.letters |= <uint64_t>base << 2 * offset
            prefix.composition += self.composition_steps[base]
            prefix.end = max(prefix.end, offset + 1)
        return prefix
