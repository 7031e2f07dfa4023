"""Matrix products through cuBLAS."""

from functools import partial

from gpu_checkup.probes.native import cublas
from gpu_checkup.probes.native.bench import Bench
from gpu_checkup.probes.native.cublas import COMPUTE_32F, GEMM_DEFAULT, ONE, ZERO
from gpu_checkup.probes.native.matrices import FP32, NUMBER_TYPES, NumberType, Product, compare
from gpu_checkup.probes.native.memory import Buffers
from gpu_checkup.probes.portable.channel import Step

# A vision transformer's. Small or power-of-two products pass on libraries that fail on these.
ODD_SHAPES = ((972, 768, 588), (972, 768, 1536), (252, 768, 6912))
_SMALL = Product(67, 45, 131)
_BATCH = 3


class CublasTests:
    def __init__(self, bench: Bench) -> None:
        self._bench = bench

    def create(self) -> None:
        self._driver = self._bench.driver
        self._library = cublas.wrap(self._bench.library("cublas"))
        self._handle = self._library.create("cublasCreate_v2")

    def gemm(self, number: NumberType, product: Product, flip_a: bool, flip_b: bool) -> None:
        self._multiply(number, [product], flip_a, flip_b)

    def transposed(self, number: NumberType) -> None:
        for flip_a, flip_b in ((True, False), (False, True), (True, True)):
            self.gemm(number, _SMALL, flip_a, flip_b)

    def batched(self, number: NumberType) -> None:
        self._multiply(number, [_SMALL._replace(seed=seed) for seed in range(_BATCH)], False, False)

    def _multiply(self, number: NumberType, batch: list[Product], flip_a: bool, flip_b: bool) -> None:
        number.require(self._bench.capability)
        function = "cublasGemmStridedBatchedEx" if batch[1:] else "cublasGemmEx"
        m, n, k = batch[0][:3]
        with Buffers(self._driver) as buffers:
            left = buffers.upload("A", b"".join(each.left(number, flip_a) for each in batch))
            right = buffers.upload("B", b"".join(each.right(number, flip_b) for each in batch))
            output = buffers.output(len(batch) * m * n * FP32.size)
            a = [left, number.code, k if flip_a else m]
            b = [right, number.code, n if flip_b else k]
            c = [output, FP32.code, m]
            if batch[1:]:  # each operand's stride, and then their count
                a, b, c = [*a, m * k], [*b, k * n], [*c, m * n, len(batch)]
            head = (self._handle, flip_a, flip_b, m, n, k, ONE)
            self._library.call(function, *head, *a, *b, ZERO, *c, COMPUTE_32F, GEMM_DEFAULT)
            expected = b"".join(each.expected(FP32) for each in batch)
            compare(buffers.result(output, function), expected, FP32, function)


def steps(bench: Bench) -> list[Step]:
    planned = [Step("cublas.load", bench.load, required=True)]
    if bench.gpu is None:
        return planned
    tests = CublasTests(bench)
    planned.append(Step("cublas.create", tests.create, required=True))
    for number in NUMBER_TYPES:
        planned += [
            Step(f"cublas.gemm.{number.name}", partial(tests.gemm, number, _SMALL, False, False)),
            Step(f"cublas.transposed.{number.name}", partial(tests.transposed, number)),
            Step(f"cublas.batched.{number.name}", partial(tests.batched, number)),
        ]
        # A transposed, as in a linear layer.
        planned += [
            Step(
                f"cublas.{m}x{n}x{k}.{number.name}",
                partial(tests.gemm, number, Product(m, n, k), True, False),
            )
            for m, n, k in dict.fromkeys([*ODD_SHAPES, *bench.shapes])
        ]
    return planned
