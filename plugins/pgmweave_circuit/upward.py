"""The upward pass: every node's value for a block of rows."""

from pgmweave.jit import inline, subkernel
from pgmweave.lanes import (
    LaneArray,
    Lanes,
    Pointer,
    any_lane,
    lane_count,
    larger,
    look_up,
    power_of_two,
    repeated,
    where,
)
from pgmweave_circuit.plan import RESCALED_PRODUCT, SUMS, Steps
from pgmweave_circuit.records import (
    BELL,
    BOX,
    FIRST_STATE,
    POINT,
    TABLE,
    TENT,
    TILTED,
    Block,
    Numbers,
)
from pgmweave_circuit.scaled import ZERO, from_log2, from_number, rescaled

#: A sum this far below its largest child may have lost digits on the children's common scale.
SAFE_RATIO = 2.0**-900
# So many stored mantissas can be multiplied without overflow.
_SAFE_FACTORS = 32
# Choosing among so few states is quicker than loading an entry for each lane.
_FEW_STATES = 5


@inline
def table_entry(
    numbers: Numbers, block: Block, variable: int, at: int, not_a_state: float
) -> Lanes:
    """Look each row's state up in the table whose coefficients start at `at`."""
    table = numbers.coefficients
    if lane_count(block.codes) == 1 or numbers.state_counts[variable] > _FEW_STATES:
        return look_up(table, at, block.codes, variable)
    cell = block.inputs[variable]
    entry = where(cell != cell, table[at], not_a_state)
    for state in range(numbers.state_counts[variable]):
        entry = where(cell == state, table[at + FIRST_STATE + state], entry)
    return entry


@inline
def _term(numbers: Numbers, block: Block, term: int) -> Lanes:
    """Return the base-2 logarithm of a leaf."""
    table, at, form = numbers.coefficients, numbers.starts[term], numbers.forms[term]
    if form == TABLE:
        return table_entry(numbers, block, numbers.variables[term], at, ZERO)
    cell = block.inputs[numbers.variables[term]]
    distance = cell - table[at + 1]
    if form == BELL:
        distance *= table[at + 2]
        observed = table[at + 3] - distance * distance
    elif form == POINT:
        observed = where(distance == 0.0, table[at + 2], ZERO)
    elif form == TILTED:
        base = block.inputs[int(table[at + 4])]
        observed = table[at + 3] + table[at + 2] * distance + table[at + 5] * base
    elif form == TENT:
        observed = table[at + 3] - table[at + 2] * larger(distance, 0.0 - distance)
    elif form == BOX:
        observed = where((cell < table[at + 1]) | (cell > table[at + 2]), ZERO, table[at + 3])
    else:
        log = block.inputs[int(table[at + 4])]
        distance = (log - table[at + 1]) * table[at + 2]
        observed = where(cell > 0.0, table[at + 3] - distance * distance - log, ZERO)
    return where(cell != cell, table[at], observed)


@inline
def _product(steps: Steps, numbers: Numbers, block: Block, step: int) -> None:
    values = block.values
    mantissa, exponent = repeated(1.0, values), repeated(0.0, values)
    if steps.term_starts[step] < steps.term_starts[step + 1]:
        for term in range(steps.term_starts[step], steps.term_starts[step + 1]):
            exponent += _term(numbers, block, term)
        mantissa, exponent = from_log2(exponent)
    rescaling = steps.kinds[step] == RESCALED_PRODUCT
    for at in range(steps.operand_starts[step], steps.operand_starts[step + 1]):
        mantissa *= values[2 * steps.operands[at]]
        exponent += values[2 * steps.operands[at] + 1]
        if rescaling and (at % _SAFE_FACTORS == 0 or at + 1 == steps.operand_starts[step + 1]):
            mantissa, exponent = rescaled(mantissa, exponent)
    slot = steps.outputs[steps.output_starts[step]]
    values[2 * slot], values[2 * slot + 1] = mantissa, exponent


@inline
def align(steps: Steps, block: Block, step: int) -> Lanes:
    """Put a sum step's children in `aligned`, and return the exponent that they now share."""
    values, first, end = block.values, steps.operand_starts[step], steps.operand_starts[step + 1]
    top = repeated(ZERO, values)
    for at in range(first, end):
        top = larger(values[2 * steps.operands[at] + 1], top)
    for at in range(first, end):
        slot = steps.operands[at]
        block.aligned[at - first] = values[2 * slot] * power_of_two(values[2 * slot + 1] - top)
    return top


@subkernel
def align_weighted(
    steps: Steps, numbers: Numbers, block: Block, step: int, first_weight: int
) -> tuple[Lanes, Lanes, Lanes]:
    """As `align`, but times one sum's weights, which is exact however small these are.

    Returns the total of `aligned`, its largest entry, and the exponent.
    """
    values, first = block.values, steps.operand_starts[step]
    degree = steps.operand_starts[step + 1] - first
    top = repeated(ZERO, values)
    for child in range(degree):
        exponent = from_number(numbers.weights[first_weight + child], top)[1]
        top = larger(exponent + values[2 * steps.operands[first + child] + 1], top)
    total = largest = repeated(0.0, values)
    for child in range(degree):
        slot = steps.operands[first + child]
        mantissa, exponent = from_number(numbers.weights[first_weight + child], top)
        part = mantissa * values[2 * slot] * power_of_two(exponent + values[2 * slot + 1] - top)
        block.aligned[child] = part
        total, largest = total + part, larger(part, largest)
    return total, largest, top


@inline
def _store_sum(block: Block, slot: int, total: Lanes, top: Lanes) -> bool:
    """Store a sum of aligned children, and say whether it may have lost digits."""
    block.values[2 * slot], block.values[2 * slot + 1] = rescaled(total, top)
    return bool(any_lane((total < SAFE_RATIO) & (top > ZERO)))


@inline
def four_sums(weights: Pointer, at: int, degree: int, children: LaneArray) -> tuple[Lanes, ...]:
    """Four sums at a time keep the multipliers busy, and read each child once."""
    first = second = third = fourth = repeated(0.0, children)
    for child in range(degree):
        value = children[child]
        first += weights[at + child] * value
        second += weights[at + degree + child] * value
        third += weights[at + 2 * degree + child] * value
        fourth += weights[at + 3 * degree + child] * value
    return first, second, third, fourth


@inline
def _sums(steps: Steps, numbers: Numbers, block: Block, step: int) -> bool:
    """Compute a sum step on a common scale, and say whether that may have lost digits."""
    top, weights, at = align(steps, block, step), numbers.weights, steps.weight_starts[step]
    degree = steps.operand_starts[step + 1] - steps.operand_starts[step]
    output, end, doubtful = steps.output_starts[step], steps.output_starts[step + 1], False
    while output + 4 <= end:
        for total in four_sums(weights, at, degree, block.aligned):
            doubtful |= _store_sum(block, steps.outputs[output], total, top)
            output, at = output + 1, at + degree
    while output < end:
        total = repeated(0.0, top)
        for child in range(degree):
            total += weights[at + child] * block.aligned[child]
        doubtful |= _store_sum(block, steps.outputs[output], total, top)
        output, at = output + 1, at + degree
    return doubtful


@inline
def _maxima(steps: Steps, numbers: Numbers, block: Block, step: int) -> bool:
    """As `_sums`, but a sum marked in `flows` takes its largest part."""
    top, at, doubtful = align(steps, block, step), steps.weight_starts[step], False
    degree = steps.operand_starts[step + 1] - steps.operand_starts[step]
    for output in range(steps.output_starts[step], steps.output_starts[step + 1]):
        total = largest = repeated(0.0, top)
        for child in range(degree):
            part = numbers.weights[at + child] * block.aligned[child]
            total, largest = total + part, larger(part, largest)
        doubtful |= _store_sum(block, output, where(block.flows[output] > 0.0, largest, total), top)
        at += degree
    return doubtful


@inline
def _careful_sums(
    steps: Steps, numbers: Numbers, block: Block, step: int, maximising: bool
) -> None:
    at = steps.weight_starts[step]
    for output in range(steps.output_starts[step], steps.output_starts[step + 1]):
        total, largest, top = align_weighted(steps, numbers, block, step, at)
        if maximising:
            total = where(block.flows[output] > 0.0, largest, total)
        _store_sum(block, steps.outputs[output], total, top)
        at += steps.operand_starts[step + 1] - steps.operand_starts[step]


@subkernel
def upward(steps: Steps, numbers: Numbers, block: Block, maximising: bool) -> None:
    """Fill `block.values`. If `maximising`, a sum marked in `flows` takes its largest part."""
    for step in range(steps.length):
        if steps.kinds[step] != SUMS:
            _product(steps, numbers, block, step)
        elif (
            _maxima(steps, numbers, block, step)
            if maximising
            else _sums(steps, numbers, block, step)
        ):
            _careful_sums(steps, numbers, block, step, maximising)


@subkernel
def mark_open(steps: Steps, numbers: Numbers, block: Block, everywhere: bool) -> None:
    """Mark in `flows` the nodes above an unobserved variable that is to be maximised.

    The others still add up their children, which keeps max-product exact more often.
    """
    for step in range(steps.length):
        mark = repeated(1.0 if everywhere else 0.0, block.flows)
        for term in range(steps.term_starts[step], steps.term_starts[step + 1]):
            cell = block.inputs[numbers.variables[term]]
            mark += where(cell != cell, numbers.maximised[numbers.variables[term]], 0.0)
        for at in range(steps.operand_starts[step], steps.operand_starts[step + 1]):
            mark = larger(block.flows[steps.operands[at]], mark)
        for output in range(steps.output_starts[step], steps.output_starts[step + 1]):
            block.flows[output] = mark
