"""Steps that build what the rewrites look for, and what they must leave alone."""

import math

from .builder import require, step
from .effects import spaced, write, write_either
from .values import EPSILON

NO_OPS = """{x}+0 0+{x} {x}-0 {x}*1 1.0*{x} {x}/1 {x}**1 {x}.clone() {x}.neg().neg() {x}[:]
    {x}[0:99] {x}.to(torch.float32,copy=True) torch.cat([{x}]) F.pad({x},(0,0)) {x}.roll(0)
    {x}.expand({x}.shape) {x}.transpose(0,0) {x}.repeat([1]*{x}.ndim) {x}.relu().relu()
    {x}+torch.zeros(1) {x}*torch.ones(())
    {x}.clone(memory_format=torch.contiguous_format)""".split()
NEAR_NO_OPS = """0-{x} {x}*-1 {x}+torch.zeros(2,1,1) {x}*torch.ones(1,1,1,1) F.pad({x},(1,-1))
    ({x}*torch.ones(1,dtype=torch.float64)).float() torch.add(torch.zeros(1),{x},alpha=2)
    {x}[:-1] {x}.div(1,rounding_mode="floor")""".split()


def link(b, x, expression, *operands):
    """The next link of a chain from `x`. A few have a second reader, or a write comes between."""
    y = b.temporary(expression)
    if b.chance(0.08):
        b.postponed.append(f"{y}.float() * 2")
    if b.chance(0.08):
        write(b, b.one_of(x, y, *operands))
    return y


def finish(b, x, y):
    """Ends a chain from `x` to `y`, often with something that needs the storage or strides of y."""
    require(y.samples[0].dtype == x.samples[0].dtype)
    b.pool.append(y)
    if b.chance(0.3):
        write_either(b, x, y)
    elif b.chance(0.5):
        b.let(f"{y}{b.one_of('', '', '.transpose(0, -1)')}.view(-1)")
    elif b.chance(0.2) and all(s.untyped_storage().nbytes() == s.nbytes for s in y.samples):
        b.let(f"{y}.as_strided([2, 2], [1, 2])")


@step(4)
def no_op(b, x):
    template = b.rng.choice(NO_OPS if b.chance(0.8) else NEAR_NO_OPS)
    require(b.is_exact or "floor" not in template)
    finish(b, x, b.temporary(spaced(template).format(x=x)))


@step(2)
def casts(b, x):
    narrow = ["float16", "bfloat16", "int32", "int64", "bool"] if b.is_exact else []
    y = b.let(f"{x} + 2**-10") if b.is_exact and b.chance(0.4) else x
    for _ in range(b.rng.randint(1, 2)):
        y = b.temporary(f"{y}.to(torch.{b.one_of('float64', 'float32', *narrow)})")
    finish(b, x, b.temporary(f"{y}.float()"))


@step(3)
def transposes(b, x):
    require(x.rank >= 2)
    order = b.rng.sample(range(x.rank), x.rank)
    y = link(b, x, f"{x}.permute({order})")
    if b.chance(0.4):
        y = link(b, y, y.name + b.one_of(".contiguous()", ".clone()", ".relu()", " * 2"))
    undone = f".permute({[order.index(axis) for axis in range(x.rank)]})"
    turn = b.one_of(undone, undone, ".mT", f".transpose({b.axis(x)}, {b.axis(x)})")
    finish(b, x, b.temporary(f"{y}{turn}{b.one_of('', '', '.contiguous()')}"))


@step(3)
def reshapes(b, x):
    y = link(b, x, f"{x}.transpose(0, -1)") if b.chance(0.3) else x
    for _ in range(b.rng.randint(1, 2)):
        changes = ["reshape(-1)", "reshape(2, -1)", "view(-1, 1)", "flatten(0, 1)", "squeeze()"]
        y = link(b, y, f"{y}.{b.one_of(*changes, f'unsqueeze({b.axis(y)})')}")
    shape = b.one_of(x.shape_source, x.shape_source, "1, -1", f"-1, {x}.shape[0]")
    finish(b, x, b.temporary(f"{y}.{b.one_of('reshape', 'view')}({shape})"))


@step(2)
def slices(b, x):
    def cut():
        return b.one_of("1:", ":-1", "::2", "1::2", "-3:", ":3", "1:4", "-4:-1", ":99", "1")

    place = b.one_of("", "..., ")
    y = link(b, x, f"{x}[{place}{cut()}]")
    finish(b, x, b.temporary(f"{y}[{b.one_of(place, place, '')}{cut()}]"))


@step(3)
def arithmetic(b, x):
    y = b.operand(x)
    exact = [f"{x} + {y}", f"{x} * {y}", f"{x}.maximum({y})", f"torch.cat([{x}, {x}], -1)"]
    exact += [f"{x}.relu()", f"{x}.sum({b.axis(x)})", f"{x} + torch.arange({x}.shape[-1])"]
    inexact = [f"{x}.tanh()", f"{x}.softmax(-1)", f"{x} / {x}.shape[0]", f"{y}.sigmoid() * {x}"]
    expression = b.rng.choice(exact if b.is_exact else exact + inexact)
    first = b.let(expression)
    if b.chance(0.3):  # again, with or without a write that makes it differ
        if b.chance(0.5):
            write(b, b.one_of(x, y, first))
        finish(b, first, b.temporary(expression))


@step(2)
def duplicate_weights(b, x):
    require(x.rank and x.sizes[-1])
    value = b.noise(b.one_of(4, 16), x.sizes[-1])
    twins = [b.member(value), b.member(value)]
    b.weights += twins
    b.let(f"F.linear({x}, {twins[0]})")
    if b.chance(0.5):
        write(b, b.rng.choice(twins))
    b.let(f"F.linear({x}, {twins[1]}).relu()")


def scale_and_shift(b, y, axis):
    """What can go into the weights of the layer that made `y`, whose channels are on `axis`."""
    for _ in range(b.one_of(0, 1, 1, 2)):
        along = axis % y.rank if b.chance(0.85) else b.axis(y) % y.rank
        if 2 <= y.rank <= 4 and y.sizes[1] and b.chance(0.35):
            norm = f"nn.BatchNorm{max(y.rank - 2, 1)}d({y.sizes[1]}, {EPSILON}, "
            layer = b.layer(f"{norm}affine={b.chance(0.7)})")
            y = link(b, y, f"{layer}({y})", b.tensor(f"{layer}.running_mean"))
        elif b.chance(0.3):
            y = link(b, y, b.one_of("{} * 2", "{} / 4", "{} + 1", "1 - {}").format(y))
        else:
            w = b.weight(y.sizes[along] or 1, *[1] * (y.rank - 1 - along))
            forms = ["{y} * {w}", "{w} * {y}", "{y} + {w}", "{y} - {w}", "{w} - {y}"]
            forms += ["{y}.add({w}, alpha=2)", "{y}.mul_({w})", "{y}.add_({w})"]
            y = link(b, y, b.rng.choice(forms).format(y=y, w=w), w)
    b.pool.append(y)


def layer_weight(b, layer):
    b.weights.append(b.tensor(f"{layer}.weight"))
    return b.weights[-1]


@step(2)
def linear(b, x):
    require(x.rank and x.sizes[-1] and x.sizes[-1] <= 32)
    n, m = x.sizes[-1], b.one_of(4, 8, 8, 12)
    if b.chance(0.4):
        layer = b.layer(f"nn.Linear({n}, {m}, {b.chance(0.6)})")
        w, call = layer_weight(b, layer), f"{layer}({x})"
    elif b.chance(0.5):
        w = b.weight(m, n)
        call = b.one_of("F.linear({}, {})", "{} @ {}.t()", "F.linear({}, {} * 2)").format(x, w)
    else:
        w = b.weight(n, m)
        call = f"{x} @ {w}"
        if x.rank == 2 and b.chance(0.5):
            factors = b.one_of("", "", ", alpha=2", ", beta=0.5")
            call = f"torch.addmm({b.weight(m)}, {x}, {w}{factors})"
    scale_and_shift(b, link(b, x, call, w), -1)


def is_image(x):
    return x.rank in (3, 4) and x.sizes[1] and x.sizes[1] <= 12


@step(3)
def convolution(b, _):
    x = b.pick(is_image)
    kind = b.one_of("Conv", "Conv", "Conv", "ConvTranspose")
    window = f"{b.rng.randint(1, 3)}, stride={b.one_of(1, 2, 2, 3)}, padding={b.one_of(0, 1)}"
    groups = b.one_of(1, math.gcd(x.sizes[1], 2))
    options = f"{window}, groups={groups}, bias={b.chance(0.5)}"
    layer = b.layer(f"nn.{kind}{x.rank - 2}d({x.sizes[1]}, {b.one_of(4, 6)}, {options})")
    scale_and_shift(b, link(b, x, f"{layer}({x})", layer_weight(b, layer)), 1)


@step(1)
def normed(b, _):
    """Its statistics are of the whole, however it is cut and whatever is then added at its ends."""
    require(not b.is_exact)
    x = b.pick(is_image)
    y = link(b, x, f"{x}.tanh()")
    y = link(b, y, f"F.group_norm({y}, {b.one_of(1, math.gcd(x.sizes[1], 2))}, eps=0.25)")
    b.let(b.one_of("F.pad({}, (2, 2))", "{}.mean(-1)", "{}.sum((0, 2), True)").format(y))


@step(2)
def pool(b, _):
    x = b.pick(is_image)
    options = f"2, {b.rng.randint(1, 3)}, ceil_mode={b.chance(0.3)}"
    b.let(f"F.{b.one_of('max', 'avg')}_pool{x.rank - 2}d({x}, {options})")


@step(3)
def lora(b, x):
    """W x + s B (A x), as PEFT writes it, with one adapter or two."""
    if is_image(x) and b.chance(0.6):
        n, conv = x.sizes[1], f"nn.Conv{x.rank - 2}d"
        window = f"3, stride={b.one_of(1, 2)}, padding=1"
        base, down = f"{conv}({n}, 4, {window}", f"{conv}({n}, 2, {window}"
        up = f"{conv}(2, 4, {b.one_of('1', '1', '1', '3, padding=1')}"
    else:
        require(x.rank and x.sizes[-1] and x.sizes[-1] <= 32)
        n = x.sizes[-1]
        base, down, up = f"nn.Linear({n}, 8", f"nn.Linear({n}, 2", "nn.Linear(2, 8"
    layer = b.layer(f"{base}, bias={b.chance(0.5)})")
    w = layer_weight(b, layer)
    y = link(b, x, f"{layer}({x})", w)
    for _ in range(b.one_of(1, 1, 1, 2)):
        first, second = (b.layer(f"{part}, bias={b.chance(0.1)})") for part in (down, up))
        same = ["{}", "{}", "{}.to(torch.float32)", "F.dropout({}, 0.5, False)"]
        source = b.rng.choice(same if b.chance(0.85) else ["{}.relu()", "F.dropout({}, 0.5)"])
        low = link(b, x, f"{first}({source.format(x)})", layer_weight(b, first))
        branch = link(b, low, f"{second}({low}){b.one_of(' * 2', ' * 0.5', ' * 1.0', '')}", w)
        forms = ["{0} + {1}"] * 3 + ["{1} + {0}", "{0} - {1}", "{0}.add({1}, alpha=2)"]
        y = b.let(b.one_of(*forms, "{0}.add_({1})").format(y, branch))
    if b.chance(0.15):
        b.let(f"{layer}({x}.neg())")


@step(1)
def embedding(b, x):
    """A table, often with an adapter."""
    require(x.rank in (1, 2))
    ids = b.temporary(f"({x} > 0.3).long() + ({x} > -0.3).long()")
    y = link(b, x, f"F.embedding({ids}, {b.weight(5, 4)})")
    if b.chance(0.6):
        y = b.temporary(f"{y} + F.embedding({ids}, {b.weight(2, 5)}.T) @ {b.weight(4, 2)}.T * 2")
    b.pool.append(y)
