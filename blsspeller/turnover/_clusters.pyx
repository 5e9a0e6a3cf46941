"""Weighs every way in which a site could have lived in one history.

A site is inherited only along branches on which its window has no gap. So the windows of all nodes
fall into *clusters*, each a connected part of the tree. In a cluster the site arises once, at the
root or by a gain, and may then be lost on any branches. One pass of Lossy Felsenstein (see
`_windows.pxd`) sums over these stories, and a pass back down gives each node's part in them.
"""

from libc.math cimport INFINITY, exp, log
from libc.stdint cimport int32_t, int64_t

from blsspeller.turnover._kinds cimport ABSENT, GAINED
from blsspeller.turnover._pruning cimport Profile
from blsspeller.turnover._windows cimport (
    WIDEST, Edge, Elements, close_window, dot, edge_of, elements_of, gapless_start,
    lift_background, lift_window, log_add, matrix_of, multiply, normalize, premultiply,
)

cimport cython

import numpy as np

from blsspeller.turnover._maps import inverted


cdef struct Node:
    Py_ssize_t first  # of its residues, among those of all nodes
    Py_ssize_t length
    int32_t parent
    int32_t[2] children
    Edge edge  # from the parent
    # In the cluster at hand:
    int32_t start
    double log_odds  # of what is below, if the node has the site
    double log_origin  # of all stories in which the site arises here
    double retained  # the chance that it has the site, if its parent does


@cython.final
cdef class Clusters:
    cdef Elements elements
    cdef Node* nodes
    cdef Py_ssize_t count
    cdef const int32_t[::1] origins, counting
    cdef const double[::1] log_priors
    cdef double[:, ::1] inside, outside, window_vectors
    cdef double[::1] scales
    cdef list leaves, buffers

    def __init__(self, model, history, leaves):
        """`leaves` has the profile of each leaf of the history's binary tree, in order."""
        tree, origins = history.tree, history.origins
        cdef Py_ssize_t node, first = 0, count = len(origins)
        self.elements, self.log_priors = elements_of(model), model.log_priors
        self.origins = np.concatenate(origins)
        self.counting = np.arange(len(self.origins) + WIDEST, dtype=np.int32)
        self.inside = inside = np.ones((len(self.origins), 4))
        self.outside, self.scales = np.empty_like(inside), np.ones(len(inside))
        self.window_vectors = np.empty((count, 4 * model.widest))
        self.leaves = list(zip(tree.leaves.values(), leaves, strict=True))
        cdef unsigned char[::1] memory = np.zeros(count * sizeof(Node), dtype=np.uint8)
        self.nodes, self.count, self.buffers = <Node*>&memory[0], count, [memory]
        for node in range(count):
            self.nodes[node].first, self.nodes[node].length = first, len(origins[node])
            self.nodes[node].parent = tree.parents[node]
            for side, child in enumerate(tree.children[node] or (ABSENT, ABSENT)):
                self.nodes[node].children[side] = child
            if node < count - 1:
                branch = model.branch(tree.lengths[node])
                positions = inverted(origins[node], len(origins[tree.parents[node]]))
                self.buffers += branch, positions
                self.nodes[node].edge = edge_of(branch, positions, inside[first:])
            first += len(origins[node])
        for node, profile in self.leaves:
            inside[self.nodes[node].first :][: profile.length] = profile.vectors
        self.prune_inside()
        self.prune_outside()

    cdef void prune_inside(self) noexcept:
        cdef const Node* node
        cdef Py_ssize_t index, i, at
        for index in range(self.count):
            node = &self.nodes[index]
            for i in range(node.length if node.children[0] != ABSENT else 0):
                at = node.first + i
                lift_background(&self.nodes[node.children[0]].edge, i, &self.inside[at, 0])
                lift_background(&self.nodes[node.children[1]].edge, i, &self.inside[at, 0])
                self.scales[at] = normalize(&self.inside[at, 0], self.elements.equilibria)

    cdef void prune_outside(self) noexcept:
        """For each inherited residue: the letter of its parent, given all but its own clade."""
        cdef const Node* node
        cdef const Node* parent
        cdef Py_ssize_t index, i, x, origin, sibling
        cdef double[4] below
        cdef double* out
        for index in range(self.count - 2, -1, -1):
            node = &self.nodes[index]
            parent = &self.nodes[node.parent]
            sibling = parent.children[parent.children[0] == index]
            for i in range(node.length):
                origin, out = self.origins[node.first + i], &self.outside[node.first + i, 0]
                if origin == ABSENT:
                    continue
                if self.origins[parent.first + origin] == ABSENT:
                    for x in range(4):
                        out[x] = self.elements.equilibria[x]
                else:
                    premultiply(&self.outside[parent.first + origin, 0], parent.edge.matrices, out)
                lift_background(&self.nodes[sibling].edge, origin, out)
                multiply(node.edge.matrices, &self.inside[node.first + i, 0], below)
                normalize(out, below)

    def find(self, int32_t stretch):
        """The element, top node and start there of each cluster that has a leaf's window.

        The element `stretch`, unless ABSENT, has a window everywhere.
        """
        cdef Profile profile
        cdef int32_t leaf, start
        cdef Py_ssize_t index, count = 0
        keys = np.empty(sum(p.window_count + p.length for _, p in self.leaves), dtype=np.int64)
        cdef int64_t[::1] out = keys
        for leaf, profile in self.leaves:
            for start in range(profile.length):
                for index in range(profile.first_windows[start], profile.first_windows[start + 1]):
                    out[count] = self.top_key(profile.windows[index].element, leaf, start)
                    count += 1
                if stretch != ABSENT and start + self.elements.widths[stretch] <= profile.length:
                    out[count] = self.top_key(stretch, leaf, start)
                    count += 1
        keys = np.sort(keys[:count])
        keys = keys[np.diff(keys, prepend=-1) != 0]
        return np.array([keys >> 40, keys >> 24 & 0xFFFF, keys & 0xFFFFFF], dtype=np.int32)

    cdef int64_t top_key(self, int32_t element, int32_t node, int32_t start) noexcept:
        cdef int32_t above
        while True:
            above = gapless_start(
                &self.origins[self.nodes[node].first],
                &self.counting[start],
                self.elements.widths[element],
            )
            if above == ABSENT:
                return <int64_t>element << 40 | <int64_t>node << 24 | start
            node, start = self.nodes[node].parent, above

    def weigh(self, const int32_t[:, ::1] clusters):
        """Each cluster's log odds against no site, and the part of them that the letters of one
        sequence would give, which leaves the rest to conservation."""
        result = np.empty((2, clusters.shape[1]))
        cdef double[:, ::1] out = result
        cdef const double* equilibria
        cdef const Node* top
        cdef Py_ssize_t index, k
        cdef int32_t element, start
        cdef double odds
        for index in range(clusters.shape[1]):
            element, start = clusters[0, index], clusters[2, index]
            out[0, index] = self.gather(element, clusters[1, index], start)
            top, odds = &self.nodes[clusters[1, index]], 1
            equilibria = self.elements.equilibria + 4 * self.elements.first_classes[element]
            for k in range(self.elements.widths[element]):
                odds *= dot(equilibria + 4 * k, &self.inside[top.first + start + k, 0])
            out[1, index] = log(odds) + self.log_priors[element]
        return result

    def trace(self, const int32_t[:, ::1] clusters):
        """By cluster and node: the window's start, or ABSENT. And, given that the cluster has a
        site, the chances that the node has it, that it arose there, and that it was lost there."""
        starts = np.full((clusters.shape[1], self.count), ABSENT, dtype=np.int32)
        chances = np.zeros((3, clusters.shape[1], self.count))
        cdef int32_t[:, ::1] start_of = starts
        cdef double[:, ::1] present = chances[0], arisen = chances[1], lost = chances[2]
        cdef const Node* node
        cdef Py_ssize_t index, at, top
        cdef double total, inherited
        for index in range(clusters.shape[1]):
            top = clusters[1, index]
            total = self.gather(clusters[0, index], top, clusters[2, index])
            for at in range(top, -1, -1):
                node = &self.nodes[at]
                if at != top and start_of[index, node.parent] == ABSENT:
                    continue
                inherited = 0 if at == top else present[index, node.parent]
                start_of[index, at] = node.start
                if node.start != ABSENT:
                    arisen[index, at] = exp(node.log_origin - total)
                    present[index, at] = arisen[index, at] + inherited * node.retained
                lost[index, at] = inherited * (1 - node.retained)
        return starts, *chances

    cdef double gather(self, int32_t element, int32_t index, int32_t start) noexcept:
        """Prune a window's clade, and return the log odds of all stories that arise in it."""
        cdef Node* node = &self.nodes[index]
        cdef Node* child
        cdef double* vectors = &self.window_vectors[index, 0]
        cdef const int32_t* window = &self.counting[start]
        cdef Py_ssize_t x, side, width = self.elements.widths[element]
        cdef const double* below
        cdef double total = -INFINITY
        cdef bint is_leaf = node.children[0] == ABSENT
        node.start, node.log_odds = start, 0
        for x in range(4 * width):
            vectors[x] = (&self.inside[node.first + start, 0])[x] if is_leaf else 1
        for side in range(0 if is_leaf else 2):
            child, below = &self.nodes[node.children[side]], NULL
            child.start = gapless_start(child.edge.positions, window, width)
            if child.start != ABSENT:
                total = log_add(total, self.gather(element, node.children[side], child.start))
                below = &self.window_vectors[node.children[side], 0]
            node.log_odds += lift_window(
                &self.elements, element, &child.edge, window, below, child.log_odds, vectors,
                &child.retained,
            )
        node.log_odds += close_window(
            &self.elements, element, window, &self.scales[node.first], vectors
        )
        node.log_origin = node.log_odds + self.log_arising(element, node, vectors)
        return log_add(total, node.log_origin)

    cdef double log_arising(
        self, int32_t element, const Node* node, const double* vectors
    ) noexcept:
        if node.parent == ABSENT:
            return self.log_priors[element]
        cdef double[4] letter
        cdef double odds = 1
        cdef Py_ssize_t k, at, class_
        for k in range(self.elements.widths[element]):
            at, class_ = node.first + node.start + k, self.elements.first_classes[element] + k
            if self.origins[at] != ABSENT:
                premultiply(
                    &self.outside[at, 0],
                    matrix_of(&self.elements, node.edge.matrices, GAINED, class_),
                    letter,
                )
                odds *= dot(letter, vectors + 4 * k)
        return node.edge.log_gain[element] + log(odds)


def compete(const int32_t[:, ::1] items, const double[::1] log_odds, const double[::1] endings):
    """The posterior probability of each item, when no two may share a column.

    `items` has the rows start, end, the region before and the region after. This is
    forward-backward along the columns, from region 0 to one with an ending.
    """
    cdef Py_ssize_t count = items.shape[1], width = np.max(items[1], initial=0)
    cdef double[:, ::1] before = sweep(items, log_odds, 0, width, np.arange(len(endings)) == 0)
    cdef double[:, ::1] after = sweep(items, log_odds, 1, width, np.asarray(endings) > 0)
    result = np.zeros(count)
    cdef double[::1] out = result
    cdef Py_ssize_t i
    for i in range(count if after[width, 0] > -INFINITY else 0):
        out[i] = exp(
            before[items[0, i], items[2, i]] + log_odds[i]
            + after[width - items[1, i], items[3, i]] - after[width, 0]
        )
    return result


def log_total(const int32_t[:, ::1] items, const double[::1] log_odds, const double[::1] endings):
    """The log odds of all the parses that `compete` sums over."""
    cdef Py_ssize_t width = np.max(items[1], initial=0)
    return sweep(items, log_odds, 1, width, np.asarray(endings) > 0)[width, 0]


cdef double[:, ::1] sweep(
    const int32_t[:, ::1] items, const double[::1] log_odds, bint backwards, Py_ssize_t width, first
):
    """By the number of columns passed and the region: the log odds of all parses so far."""
    cdef double[:, ::1] sums = np.tile(np.where(first, 0, -INFINITY), (width + 1, 1))
    spans = width - np.asarray(items)[1::-1] if backwards else np.asarray(items)[:2]
    cdef const int32_t[::1] near = spans[0], far = spans[1]
    cdef const int64_t[::1] order = np.argsort(spans[1], kind="stable")
    cdef Py_ssize_t column, place = 0, i, region
    for column in range(1, width + 1):
        for region in range(sums.shape[1]):
            sums[column, region] = sums[column - 1, region]
        while place < order.shape[0] and far[order[place]] == column:
            i = order[place]
            region = items[3 - backwards, i]
            sums[column, region] = log_add(
                sums[column, region], sums[near[i], items[2 + backwards, i]] + log_odds[i]
            )
            place += 1
    return sums
