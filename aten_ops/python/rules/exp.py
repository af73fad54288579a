"""The matrices of a batch are independent."""

from ._signature import Operand, Signature, signature_of


@signature_of("matrix_exp", "_matrix_exp_frechet")
def _matrix_exp(*matrices: Operand) -> Signature:
    batch = [..., *range(matrices[0].ndim - 2)]
    return Signature([batch] * len(matrices), [batch])
