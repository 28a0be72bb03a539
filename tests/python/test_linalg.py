"""Linear algebra, exported at one order and compared with PyTorch at others."""

import onnx
import pytest
import torch
from torch import linalg

from support import Call, assert_agrees, assert_refused, exported, run

SHAPES = [(2, 5, 5), (1, 1, 1), (3, 2, 2), (1, 3, 3), (2, 12, 12), (1, 33, 33)]


def eye(x):
    return torch.eye(x.shape[-1])


def regular(x):
    """Well-conditioned matrices whose rows need swapping."""
    return x / x.shape[-1] ** 0.5 * 0.3 + eye(x).roll(1, 0)


def definite(x):
    return x @ x.mT / x.shape[-1] + eye(x)


def tall(x):
    return torch.cat([regular(x), x[:, :1]], 1)


def low_rank(x):
    """Exactly so: its halves are equal."""
    half = tall(x)
    return torch.cat([half, half], 2).repeat(1, 2, 1)


def by_lu(x):
    packed, pivots = linalg.lu_factor(regular(x))
    flags = [
        {"left": left, "adjoint": adjoint} for left in (True, False) for adjoint in (True, False)
    ]
    solutions = [linalg.lu_solve(packed, pivots, x, **each) for each in flags]
    solutions.append(linalg.lu_solve(packed, pivots, x[..., :0]))
    return packed, pivots, *solutions, *torch.lu_unpack(packed, pivots)


def by_reflections(x):
    packed, scales = torch.geqrf(tall(x))
    products = [
        torch.ormqr(packed, scales, tall(x)),
        torch.ormqr(packed, scales, tall(x).mT, False),
    ]
    return packed, scales, linalg.householder_product(packed, scales), *products


def of_complex(x):
    z = torch.complex(regular(x), x.mT / x.shape[-1] * 0.1)
    results = [z.inverse(), linalg.solve(z, z[0, 0]), linalg.solve(z, z.mT, left=False)]
    results += [z.matrix_exp(), z.matrix_power(-2)]
    return [torch.view_as_real(each.resolve_conj()) for each in results]


FORMULAS = {
    "inverse": lambda x: (regular(x).inverse(), *linalg.inv_ex(regular(x).double())),
    "solve": lambda x: (
        *(linalg.solve(regular(x), x[:, 0]), linalg.solve(regular(x), x[0, 0])),
        *(linalg.solve(regular(x), x[:, :1], left=False), *linalg.solve_ex(regular(x)[0], x)),
    ),
    "triangular": lambda x: [
        linalg.solve_triangular(
            definite(x) + x.triu(1) / 99, x, upper=up, left=left, unitriangular=unit
        )
        for up, left, unit in [(True, True, False), (False, True, True), (True, False, False)]
    ],
    "determinant": lambda x: (regular(x).det(), *regular(x).slogdet(), definite(x).logdet()),
    "lu": lambda x: (*by_lu(x), *linalg.lu(tall(x)), *linalg.lu(tall(x).mT)),
    "cholesky": lambda x: (
        *(linalg.cholesky(definite(x).tril()), *linalg.cholesky_ex(definite(x).triu(), upper=True)),
        torch.cholesky_solve(x, linalg.cholesky(definite(x))),
        torch.cholesky_inverse(linalg.cholesky(definite(x)).mT, upper=True),
    ),
    "qr": lambda x: (
        *(*linalg.qr(tall(x)), *linalg.qr(tall(x), "complete"), *linalg.qr(tall(x).mT, "r")),
        *(*linalg.qr(x.triu()), *by_reflections(x)),
    ),
    "values": lambda x: (
        *(linalg.svdvals(x), linalg.svdvals(low_rank(x)), linalg.svdvals(x[:, :3, :-1] * 1e30)),
        *(linalg.eigvalsh(x), linalg.eigvalsh(x, "U"), linalg.eigvalsh(x * 0 + 1)),
    ),
    "pseudo-inverse": lambda x: (
        *(linalg.pinv(tall(x)), tall(x).mT.pinverse(), linalg.pinv(low_rank(x), rtol=1e-4)),
        *(linalg.pinv(definite(x).tril(), hermitian=True), linalg.pinv(x * 0)),
        *(linalg.matrix_rank(low_rank(x), rtol=1e-4), linalg.matrix_rank(x, atol=x[:, 0, 0].abs())),
        *linalg.polar(tall(x)),
    ),
    "least squares": lambda x: (
        *(*linalg.lstsq(tall(x), tall(x).cos()), *linalg.lstsq(tall(x).mT, x, driver="gelsd")),
        *linalg.lstsq(tall(x), tall(x).cos()[..., 0], driver="gels"),
    ),
    "norms": lambda x: (
        *(linalg.matrix_norm(regular(x), order) for order in (2, -2, "nuc")),
        *(linalg.cond(regular(x), order) for order in (None, -2, 1, "fro")),
        *(linalg.norm(x, 2, (2, 0), keepdim=True), torch.norm(x[0], "nuc")),
    ),
    "powers": lambda x: (
        *(regular(x).matrix_power(count) for count in (0, 5, -3)),
        *(x.matrix_exp(), (-100 * definite(x) + 100 * eye(x)).double().matrix_exp()),
        linalg.vander(x[0, 0, 0], N=3),
        *(linalg.multi_dot([x[0], x[0].T, x[0, 0]]), linalg.vander(x[0], N=x.shape[1] + 1)),
    ),
    "transposed times vector": lambda x: (x[0].T @ x[0, 0], x.mT @ x[0, 0], x[0, 0] @ x[0].T),
    "tensors": lambda x: (
        linalg.tensorinv(regular(x)[:1]),
        linalg.tensorsolve(regular(x)[:1], x[:1, 0]),
    ),
    "complex": of_complex,
}


@pytest.mark.parametrize("name", FORMULAS)
def test_agrees_at_other_orders(name, tmp_path):
    torch.manual_seed(0)
    model = Call(FORMULAS[name])
    path = exported(model, torch.randn(SHAPES[0]), tmp_path, shapes={"x": "B,N,N"})
    for shape in SHAPES:
        assert_agrees(path, model, torch.randn(shape))


@pytest.mark.parametrize("name", FORMULAS)
def test_agrees_at_a_small_fixed_order(name, tmp_path):
    torch.manual_seed(0)
    model = Call(FORMULAS[name])
    assert_agrees(exported(model, torch.randn(2, 3, 3), tmp_path), model, torch.randn(2, 3, 3))


def test_singular_values_of_many_magnitudes_settle(tmp_path):
    torch.manual_seed(0)
    left, right = linalg.qr(torch.randn(2, 100, 100, dtype=torch.float64)).Q
    values = torch.logspace(0, -14, 100, dtype=torch.float64)
    path = exported(Call(linalg.svdvals), left[:4, :5], tmp_path, shapes={"x": "M,N"})
    (actual,) = run(path, left * values @ right)
    torch.testing.assert_close(torch.from_numpy(actual), values, rtol=0, atol=1e-13)


def test_a_small_inverse_needs_no_loop(tmp_path):
    path = exported(Call(torch.inverse), torch.randn(2, 4, 4), tmp_path, shapes={"x": "B,4,4"})
    assert "Loop" not in {node.op_type for node in onnx.load(path).graph.node}


@pytest.mark.parametrize(
    "function",
    [torch.inverse, linalg.cholesky, torch.cholesky_inverse, lambda x: linalg.solve(x, x[0, 0])],
)
def test_gives_no_numbers_where_pytorch_raises(function, tmp_path):
    x = torch.eye(3).repeat(2, 1, 1)
    path = exported(Call(function), x, tmp_path, shapes={"x": "2,N,N"})
    x[1, 1, 1] = 0
    with pytest.raises(torch.linalg.LinAlgError):
        function(x)
    result = torch.from_numpy(run(path, x)[0])
    assert result[0].isfinite().all()
    assert result[1].isnan().all()


def test_reports_singular_matrices_as_pytorch_does(tmp_path):
    model = Call(lambda x: (linalg.inv_ex(x)[1], linalg.cholesky_ex(x)[1], x.det(), *x.slogdet()))
    path = exported(model, torch.eye(3), tmp_path, shapes={"x": "N,N"})
    for x in (torch.ones(4, 4), torch.zeros(2, 2), torch.diag(torch.tensor([1.0, 2, -3, 0]))):
        assert_agrees(path, model, x)


@pytest.mark.parametrize("function", [linalg.svd, linalg.eigh, linalg.eig])
def test_refuses_vectors_whose_signs_are_open(function, tmp_path):
    assert_refused("unsupported-operator", lambda x: function(x.mT @ x), tmp_path)
