"""Steps that make the order of nodes matter: state, aliases, writes, blocks and random numbers."""

from .builder import require, step, take
from .values import EPSILON

VIEWS = """{x}.transpose(0,-1) {x}[1:] {x}[...,::2] {x}[0] {x}.unsqueeze(0) {x}.squeeze()
    {x}.view(-1) {x}.narrow(-1,1,2) {x}.chunk(2,-1)[1] {x}.split(2,-1)[0] {x}.unbind(-1)[1]
    {x}.diagonal() {x}.movedim(0,-1) {x}.mT {x}.unflatten(-1,(2,-1)) {x}.tensor_split(2,-1)[0]
    {x}.expand(2,*{x}.shape)""".split()

# Each returns its operand or a view of it, always or for some strides.
ALIASES = """{x}.contiguous() {x}.to(torch.float32) {x}.to("cpu") {x}.float() {x}.dequantize()
    {x}.detach() F.dropout({x},0.5,False) F.dropout({x},0.0,True) F.alpha_dropout({x},0.5,False)
    torch.feature_dropout({x},0.5,False) {x}.reshape(-1) {x}.reshape({x}.shape) {x}.flatten()
    {x}.ravel() {x}.type_as({y}) {x}.to({y}) {x}.view_as({x}) {x}.reshape_as({x}) {x}.expand_as({x})
    torch.einsum("...i->i...",{x}) torch.einsum("...->...",{x}) torch.atleast_2d({x})
    torch.broadcast_tensors({x},{y})[0] {x}.broadcast_to({x}.shape) {x}.positive() {x}.conj()
    {x}.resolve_conj() {x}.resolve_neg() {x}.conj_physical() {x}.real {x}.sum_to_size({x}.shape)
    torch.meshgrid({x},{y},indexing="ij")[0] torch.cartesian_prod({x}) {x}.to_dense()
    torch.ops.aten.alias({x}) torch.ops.aten._unsafe_view({x},[-1])""".split()

WRITES = [
    "{x}.add_({y})",
    "{x}.add_(1)",
    "{x}.sub_({y}, alpha=2)",
    "{x}.mul_(-2)",
    "{x}.mul_({y}.clamp(-1, 1))",
    "{x}.copy_({y})",
    "{x}.neg_()",
    "{x}.zero_()",
    "{x}.fill_(1.5)",
    "{x}.clamp_(-0.5, 0.5)",
    "{x}.addcmul_({y}, {y})",
    "F.relu({x}, inplace=True)",
    "F.hardtanh({x}, -0.5, 0.5, inplace=True)",
    "{x}.masked_fill_({y} > 0.3, 2)",
    "{x}[0] = 3",
    "{x}[..., 1:] += 1",
    "{x}[..., :1] = {y}.amax()",
    "{x}[torch.tensor([1, 0])] = {y}.amin()",
    "{x}.index_put_((torch.tensor([0, 0]),), {y}.amax(), accumulate=True)",
    "{x}.index_fill_(-1, torch.tensor([1]), -2)",
    "torch.add({x}, {y}, out={x})",
    "torch.mul({y}.expand_as({x}), 2, out={x})",
    "torch.neg({x}, out={x})",
    "torch._foreach_add_([{x}], 1)",
    "torch._foreach_copy_([{x}], [{y}.expand_as({x})])",
]


def spaced(template):
    return template.replace(",", ", ")


@step(3)
def view(b, x):
    return b.let(spaced(b.rng.choice(VIEWS)).format(x=x))


@step(4)
def alias(b, x):
    y = b.let(spaced(b.rng.choice(ALIASES)).format(x=x, y=b.operand(x)))
    if b.chance(0.6):
        write_either(b, x, y)


@step(5)
def write(b, x):
    if b.chance(0.25):
        x = view(b, x)
    line = b.rng.choice(WRITES)
    line = line.format(x=x, y=b.operand(x) if "{y}" in line else None)
    if x.samples[0].requires_grad or b.chance(0.15):
        with b.block("torch.no_grad()"):
            b.write(line, x)
    else:
        b.write(line, x)


def write_either(b, x, y):
    """Shows whether the two share their storage."""
    written, other = b.rng.sample([x, y], 2)
    write(b, written)
    b.unread[other.name] = other


@step(1)
def write_several(b, x):
    y = b.pick(lambda y: not y.shares_storage(x))
    call = b.one_of("mul_([{}, {}], -2)", "add_([{}, {}], [1, 2])", "neg_([{}, {}])")
    b.write("torch._foreach_" + call.format(x, y), x, y)


@step(1)
def result_of_a_write(b, x):
    require(not x.is_expanded)
    y = b.let(b.one_of("{}.add_(1)", "{}.relu_()", "torch.neg({0}, out={0})").format(x))
    write_either(b, x, y)


@step(1)
def change_of_shape(b, x):
    """In place, which changes no element and no other view of the storage."""
    base = b.let(f"{b.one_of(x, b.weight(4, 8))} * 2")
    y = b.temporary(f"{base}{b.one_of('[...]', '.detach()', '.clone()')}")
    b.write(f"{y}.{b.one_of('unsqueeze_(0)', 'transpose_(0, -1)', 'squeeze_()')}", y)
    b.pool.append(y)


@step(1)
def masked(b, x):
    """A size that depends on the data."""
    require(b.is_exact and b.chance(0.4) and not b.blocks)
    chosen = b.temporary(f"{x}[{x} > -0.3]")
    b.postponed.append(f"({chosen} * 2).sum()")


@step(2)
def earlier_weight(b, _):
    """Hands a weight that is in use to the next step, or writes to it."""
    require(b.weights)
    b.pool.append(b.rng.choice(b.weights))
    if b.chance(0.6):
        write(b, b.pool[-1])


@step(4)
def state(b, x):
    """A buffer that is written now and read later, maybe through another name for its storage."""
    require(x.rank and x.sizes[-1])
    whole = written = read = b.buffer(b.noise(*b.one_of([], [2]), x.sizes[-1]))
    if b.chance(0.35):
        part = b.one_of("", "", "[1:]", "[0]", ".view(-1)", ".t()")
        written, read = b.rng.sample([whole, b.buffer(f"{whole}{part}")], 2)
    b.pool.append(read)
    if b.chance(0.4):
        b.one_of(view, spread, constant_arithmetic)(b, read)
    if b.chance(0.5):
        write(b, written)
    else:
        b.write(f"{written}.{b.one_of('add_', 'copy_')}({x}.amax())", written)
    b.postponed.append(b.one_of(f"{read} * 2", f"{read}[...]", f"{read}.sum() + {b.pick()}"))


@step(3)
def constant_arithmetic(b, x):
    """Something to fold, unless a later step writes to it or to its weight."""
    require(x.rank and x.sizes[-1])
    n = x.sizes[-1]
    expression = b.one_of(
        *("{w} * 2", "{w} + {w}.flip(0)", "{w}.clone()", "{w}.cumsum(0)", "{w}[None].abs()"),
        *(f"torch.zeros({n})", f"torch.ones(2, {n})", f"torch.arange({n}) / 2"),
        f"torch.tensor({[b.rng.randint(-2, 2) / 2 for _ in range(min(n, 8))]})",
    )
    constant = b.let(expression.format(w=b.weight(n) if "{w}" in expression else None))
    if b.chance(0.5):
        b.one_of(write, alias, view)(b, constant)
    b.let(f"{x} + {constant}")


@step(1)
def training_norm(b, x):
    require(not b.is_exact and x.rank >= 2 and x.sizes[1])
    channels = x.sizes[1]
    if x.rank <= 4 and b.chance(0.3):
        layer = b.layer(f"nn.BatchNorm{max(x.rank - 2, 1)}d({channels}, {EPSILON})", training=True)
        mean, call = b.tensor(f"{layer}.running_mean"), f"{layer}({x})"
    else:
        mean, variance = b.buffer(b.noise(channels)), b.buffer(f"variances({channels}, 0)")
        call = b.one_of(
            "F.batch_norm({}, {}, {}, training=True, eps={})",
            "F.instance_norm({}, {}, {}, eps={})",
            "torch.native_batch_norm({}, None, None, {}, {}, True, 0.5, {})[0]",
        ).format(x, mean, variance, EPSILON)
    b.pool.append(mean)
    if b.chance(0.6):
        spread(b, mean)
    b.let(call)
    b.postponed.append(f"{mean} * 2")


@step(2)
def random_numbers(b, x):
    exact = [
        f"F.dropout({x}, 0.5, True)",
        f"{x} + torch.randint(4, [1])",
        f"{x} * torch.full({x.shape_source}, 0.5).bernoulli()",
        f"torch.empty({x.shape_source}).bernoulli_(0.5)",
        "torch.randperm(40).float()",
    ]
    inexact = [
        f"{x} + torch.rand({x.shape_source})",
        "torch.randn(300)",
        "torch.ones(4).uniform_()",
    ]
    for _ in range(b.rng.randint(1, 2)):
        y = b.let(b.rng.choice(exact if b.is_exact else exact + inexact))
        # An unused draw may be dropped, which shifts the later ones.
        b.postponed.append(f"{y}.flatten().cumsum(0)[-3:]")


@step(3)
def block(b, _):
    require(len(b.blocks) < 2)
    with b.block(b.one_of("torch.no_grad()", 'torch.autocast("cpu", enabled=False)')):
        for _ in range(b.rng.randint(1, 2)):
            if b.postponed and b.chance(0.4):
                catch_up(b)
            else:
                take(b)


@step(1)
def autocast(b, x):
    require(b.is_exact and x.rank)
    weight = b.weight(4, x.sizes[-1])
    with b.block('torch.autocast("cpu", torch.bfloat16)'):
        b.let(f"F.linear({x}, {weight}{b.one_of('', ' * 2', ' + 2**-10')}).float()")


@step(1)
def control_flow(b, x):
    """Rare, since exporting one costs as much as several programs."""
    require(b.chance(0.3) and not b.blocks)
    y = b.operand(x)
    start = "(torch.zeros((), dtype=torch.int64), {x}.clone())"
    call = b.one_of(
        "cond({x}.sum() > 0.3, lambda t: t + {y}, lambda t: t - {y} * 2, ({x},))",
        "cond({y}.sum() > 0.3, lambda: {x} * 2, lambda: {x}.neg(), ())",
        f"while_loop(lambda i, t: i < 2, lambda i, t: (i + 1, t + {{y}}), {start})[1]",
        "map_rows(lambda row, other: row + other.amax(), {x}, {y})",
    )
    b.let(call.format(x=x, y=y))
    if b.chance(0.5):
        write(b, y)


def spread(b, x):
    """A large copy that is reduced only later, so that --reorder gains by moving one of the two."""
    copies = b.one_of(1000, 3000, 8000, 20000) // x.samples[0].numel() + 2
    wide = b.temporary(f"{x}.repeat({copies}{', 1' * x.rank})")
    b.postponed.append(f"{wide}.amax(0)")
    if b.chance(0.3):
        write(b, x)


def catch_up(b, _=None):
    require(b.postponed)
    b.let(b.postponed.pop(b.rng.randrange(len(b.postponed))))
