"""The one compiled loop that serves records and learns labels."""

import numpy as np

from sideway.models.arrays import Array, Bytes, Floats, Ints, bare_kernel, step
from sideway.models.drift.cusum import cusum_step
from sideway.models.drift.detector import DRIFT
from sideway.models.forest import (
    encoding,
    grove,
    growing,
    history,
    interval,
    memory,
    mixer,
    neighbours,
    network,
    notes,
    table,
)
from sideway.models.forest.common import (
    COSTLY,
    EXPERTS,
    LINEAR,
    SERVED,
    TREND_LINEAR,
    Work,
    draw,
    f4,
    quick_log,
    to_probabilities,
)
from sideway.models.forest.grove import DUE, TREES
from sideway.models.forest.memory import CONCEPT_START, RINGED, SEEN
from sideway.models.forest.mixer import DISSENT, GLANCE, HEARING, QUICK, STEADY
from sideway.models.forest.neighbours import LASTING, LATEST
from sideway.models.forest.state import NEXT_RESCALE, RESCALE_GAP, State

# What `run` does, as bits.
SERVE, LEARN, BUILD, WATCH, REGRESS = 1, 2, 4, 8, 16
LONGEST_RESCALE_GAP = 1024
SUDDEN_SPREAD = 1 / 8
KEPT_AFTER_DRIFT = 24
# For so many labels after a drift, the steady weights learn from new notes, and the network from new rows.
HASTY_LABELS, FRESH_LABELS = 256, 4096


@step
def _answer(
    state: State, work: Work, record: Floats, sums: Floats, answer: Floats, note: Bytes, regression: bool
) -> None:
    said, scores, rows = work.said, work.scores, state.memory
    dissent = not regression and history.is_dissent(state.history, grove.long_term_choice(sums))
    for stage in (GLANCE, DISSENT if dissent else HEARING):
        if stage == GLANCE:
            for label in range(len(said)):
                for expert in range(COSTLY, EXPERTS):
                    said[label, expert] = 0
            grove.say(sums, rows, said, regression)
            network.say(state.network, work.dense, work.places, work, np.int64(LINEAR))
            table.say(state.table, state.encoding.kinds, record, work, np.bool_(False))
            history.say(state.history, said, regression)
        else:
            neighbours.say(state.neighbours, work, rows.share, rows.lift, regression)
            history.describe_trend(state.history, work)
            network.say(state.trend, work.trend, work.trend_places, work, np.int64(TREND_LINEAR))
        if not regression:
            notes.level_scores(said, work.by_expert)
        mixer.mix(state.mixer, stage, work, regression)
        if not regression and mixer.is_settled(state.mixer, to_probabilities(scores)) and not dissent:
            break
    if regression:
        _give_value(state.interval, state.encoding.target, work, answer, note)
    else:
        _give_probabilities(work.said, scores, stage, answer, note)


@step
def _give_value(sides: interval.Interval, scale: Floats, work: Work, answer: Floats, note: Bytes) -> None:
    value = float(work.scores[0])
    unit = interval.likely_error(sides, work.said, value)
    answer[0] = notes.in_own_units(value, scale)
    answer[1] = notes.in_own_units(value - unit * abs(sides.measures[interval.BELOW]), scale)
    answer[2] = notes.in_own_units(value + unit * abs(sides.measures[interval.ABOVE]), scale)
    notes.write_values(work.said, value, scale, note)


@step
def _give_probabilities(said: Array, scores: Array, stage: int, answer: Floats, note: Bytes) -> None:
    total, chosen = 0.0, 0
    for label in range(len(scores)):
        total += scores[label]
        chosen = label if scores[label] > scores[chosen] else chosen
    for label in range(len(scores)):
        answer[label], said[label, SERVED] = scores[label] / total, 0 if label == chosen else -1
    notes.write_scores(said, stage, note)


@step
def _teach_mixer(
    blend: mixer.Mixer,
    pace: int,
    note: Bytes,
    scale: Floats,
    lift: Array,
    pooled: int,
    work: Work,
    regression: bool,
) -> float:
    """From a note, against `work.goal`. In a regression, returns the value that was served."""
    served = 0.0
    if regression:
        served = notes.read_values(note, scale, work.said)
    else:
        notes.read_scores(note, work.said)
        if notes.lacks_class(work.said, work.goal):
            return served
    last = min(note[0] - 1, DISSENT)
    for stage in range(max(last, HEARING) if regression or last == DISSENT else GLANCE, last + 1):
        mixer.learn(blend, stage, pace, work, lift, pooled, regression)
    return served


@step
def _set_goal(goal: Array, y: float, scale: Floats, regression: bool) -> int:
    """Returns the class's number, which in a regression is 0."""
    if regression:
        goal[0] = encoding.standardise(y, scale[0], scale[1])
        return 0
    for label in range(len(goal)):
        goal[label] = label == y
    return int(y)


@step
def _judge(state: State, work: Work, note: Bytes, label: int, regression: bool) -> float:
    """Teach the quick weights from a note. Returns the error of the answer that was served."""
    scale, rows = state.encoding.target, state.memory
    served = 0.0
    for pace in range(STEADY + 1 if memory.drifted_within(rows, HASTY_LABELS) else QUICK + 1):
        served = _teach_mixer(state.mixer, pace, note, scale, rows.lift, np.int64(0), work, regression)
    if regression:
        interval.learn(state.interval, work.said, served, float(work.goal[0]))
        return abs(work.goal[0] - served)
    error = 1.0 if work.said[label, SERVED] < -0.5 else 0.0
    mixer.count_error(state.mixer, error)
    return error


@step
def _rehearse(state: State, work: Work, regression: bool) -> None:
    """Go over a row of the pool again, so as to learn more from few labels and forget less."""
    rows, code, net = state.memory, state.encoding, state.network
    pooled = memory.pool_length(rows)
    place = draw(rows.random, pooled)
    _set_goal(work.goal, rows.y[2 * place + 1], code.target, regression)
    _teach_mixer(
        state.mixer, np.int64(STEADY), rows.notes[place], code.target, rows.lift, pooled, work, regression
    )
    row = 2 * place + 1
    fresh = memory.drifted_within(rows, FRESH_LABELS) and rows.counts[SEEN] % 4 != 0
    if fresh:
        row = memory.ring_row(rows, draw(rows.random, memory.ring_length(rows)))
        _set_goal(work.goal, rows.y[row], code.target, regression)
    encoding.encode(code, rows.x[row], work.dense, work.places)
    network.say(net, work.dense, work.places, work, np.int64(LINEAR))
    for label in range(0 if regression or fresh else len(work.said)):
        lift = quick_log(rows.lift[label])
        work.said[label, LINEAR] += lift
        work.said[label, LINEAR + 1] += lift
    network.learn(net, work.dense, work.places, work, np.int64(LINEAR), regression)


@step
def _learn(
    state: State, work: Work, record: Floats, y: float, label: int, note: Bytes, late: bool, regression: bool
) -> None:
    rows, near = state.memory, state.neighbours
    reach, mark = near.reach[0], float(work.goal[0]) if regression else y
    place = memory.add_to_pool(rows, record, y, label, note)
    point = draw(rows.random, memory.pool_length(rows)) if memory.pool_length(rows) > reach else place
    if place >= 0 and point < reach:
        neighbours.remember(near, np.int64(LASTING), point, work.dense, mark)
    grove.learn(state.grove, work, rows.lift[label], late, regression)
    table.say(state.table, state.encoding.kinds, record, work, np.bool_(True))
    table.learn(state.table, work, regression)
    network.say(state.network, work.dense, work.places, work, np.int64(LINEAR))
    network.learn(state.network, work.dense, work.places, work, np.int64(LINEAR), regression)
    if not late:
        neighbours.remember(near, np.int64(LATEST), rows.counts[RINGED] % reach, work.dense, mark)
        memory.add_to_ring(rows, record, y)
        grove.judge_veterans(state.grove, work.leaves[0], label, work.goal[label])
        history.describe_trend(state.history, work)
        network.say(state.trend, work.trend, work.trend_places, work, np.int64(TREND_LINEAR))
        network.learn(state.trend, work.trend, work.trend_places, work, np.int64(TREND_LINEAR), regression)
        history.learn(state.history, work, label, rows.share[label], grove.long_term_choice(work.sums))


@step
def _rescale(state: State, work: Work, regression: bool) -> None:
    """Revise the scales and the measures of distance, and encode the neighbours afresh."""
    rows, code, near, counts = state.memory, state.encoding, state.neighbours, state.watch.counts
    counts[RESCALE_GAP] = min(counts[RESCALE_GAP] * 3 // 2 + 1, LONGEST_RESCALE_GAP)
    counts[NEXT_RESCALE] = rows.counts[SEEN] + counts[RESCALE_GAP]
    encoding.rescale_columns(code, rows)
    centre, half_spread = code.target[0], code.target[1]
    if regression and encoding.rescale_target(code, rows):
        shift = encoding.standardise(centre, code.target[0], code.target[1])
        ratio = min(half_spread / max(code.target[1], 1e-320), 1e4)
        grove.move_target(state.grove, shift, ratio)
        if ratio < SUDDEN_SPREAD:  # the others follow a small move by themselves
            history.move_target(state.history, shift, ratio)
            network.shrink(state.network, ratio)
            network.shrink(state.trend, ratio)
            table.shrink(state.table, ratio)
            mixer.start_over(state.mixer)
    grove.choose_favourites(state.grove)
    neighbours.set_measures(near, code, state.grove.relevance)
    _refill_neighbours(near, rows, code, work, regression)


@step
def _refill_neighbours(
    near: neighbours.Neighbours, rows: memory.Memory, code: encoding.Encoding, work: Work, regression: bool
) -> None:
    pooled, places = memory.pool_length(rows), 0.0
    for turn in range(8):
        encoding.encode(code, rows.x[2 * (turn * pooled // 8) + 1], work.dense, work.places)
        places += work.places[0] / 8
    neighbours.choose_reach(near, places)
    reach = near.reach[0]
    for which in range(2):
        count = min(pooled if which == LASTING else memory.ring_length(rows), reach)
        for turn in range(reach):
            point = turn if which == LASTING else (rows.counts[RINGED] - 1 - turn) % reach
            if turn < count:
                row = 2 * (turn * pooled // count) + 1 if which == LASTING else memory.ring_row(rows, turn)
                encoding.encode(code, rows.x[row], work.dense, work.places)
                _set_goal(work.goal, rows.y[row], code.target, regression)
                mark = work.goal[0] if regression else rows.y[row]
                neighbours.remember(near, which, point, work.dense, mark)
            else:
                near.norms[which, 0, point] = near.norms[which, 1, point] = neighbours.FAR


@bare_kernel
def begin_concept(rows: memory.Memory, trees: grove.Grove, blend: mixer.Mixer, counts: Ints) -> None:
    """After a drift: let the windows start afresh, and everything that is slow move faster."""
    rows.counts[CONCEPT_START] = max(rows.counts[RINGED] - KEPT_AFTER_DRIFT, rows.counts[CONCEPT_START])
    for slot in range(grove.LEARNING_TREES):
        for leaf in range(growing.LEAVES):
            trees.sizes[slot, leaf] = min(trees.sizes[slot, leaf], f4(1))
    mixer.begin_concept(blend)
    counts[NEXT_RESCALE], counts[RESCALE_GAP] = 0, min(counts[RESCALE_GAP], 128)


@step
def _build_due(state: State, tree: growing.Sapling, regression: bool) -> None:
    trees, rows, code = state.grove, state.memory, state.encoding
    for slot in range(TREES):
        if trees.dates[DUE, slot] > 0:
            trees.dates[DUE, slot] = 0
            count = grove.pick(rows, slot, len(tree.picks), tree)
            if count > 0:
                growing.grow(
                    tree, count, code.kinds, trees.favourites, rows.x, rows.y, code.target, regression
                )
                grove.plant(trees, slot, tree, rows)


@bare_kernel
def run(
    state: State,
    work: Work,
    tree: growing.Sapling,
    x: Floats,
    y: Floats,
    times: Floats,
    sums: Floats,
    kept: Array,
    answers: Floats,
    start: int,
    delay: int,
    mode: int,
) -> None:
    """For each row from `start`: serve it, then learn the row `delay` before it, as `mode` says.

    `kept` holds the notes. It and `answers` may have a single row, which then takes every row's.
    `times`, and `sums` (of the leaves of each row), may be empty.
    """
    rows, code, trees, regression = state.memory, state.encoding, state.grove, mode & REGRESS > 0
    for row in range(start, len(x)):
        if mode & SERVE:
            encoding.encode(code, x[row], work.dense, work.places)
            if len(sums) == 0:
                grove.visit(trees, x[row], work)
            answer, note = answers[min(row - start, len(answers) - 1)], kept[min(row, len(kept) - 1)]
            _answer(state, work, x[row], sums[row] if len(sums) else work.sums, answer, note, regression)
        due = row - delay
        if not mode & LEARN or due < 0:
            continue
        if not (abs(y[due]) < np.inf if regression else 0 <= y[due] < len(work.goal)):
            continue
        if delay > 0 or not mode & SERVE:
            encoding.encode(code, x[due], work.dense, work.places)
            grove.visit(trees, x[due], work)
        target = encoding.tame(code, rows, y[due]) if regression else y[due]
        label, note = _set_goal(work.goal, target, code.target, regression), kept[min(due, len(kept) - 1)]
        if note[0] and rows.counts[SEEN] > 0:
            error = _judge(state, work, note, label, regression)
            if mode & WATCH and cusum_step(state.watch.detector, error) == DRIFT:
                begin_concept(rows, trees, state.mixer, state.watch.counts)
        late = len(times) > 0 and memory.is_late(rows, times[due], label)
        _learn(state, work, x[due], target, label, note, late, regression)
        _rehearse(state, work, regression)
        if rows.counts[SEEN] >= state.watch.counts[NEXT_RESCALE]:
            _rescale(state, work, regression)
        concept_age = rows.counts[RINGED] - rows.counts[CONCEPT_START]
        if grove.schedule(trees, rows.counts[SEEN], concept_age, rows.met[label]) and mode & BUILD:
            _build_due(state, tree, regression)
