import torch
from torch.nn import functional

from driftline.inference.student import StudentNet
from driftline.inference.training.batch_norm import use_native_batch_norm
from driftline.inference.training.student_trainer import StudentTrainer
from tests.support.random_students import batches


def test_a_native_net_has_the_same_answers_gradients_and_statistics():
    (batch,) = batches(1)
    usual, native = StudentNet(1), StudentNet(1)
    use_native_batch_norm(native)
    results = []
    for net in (usual, native):
        maps = net(torch.tensor(batch.pictures), torch.tensor(batch.backgrounds))
        maps.square().sum().backward()
        results.append((maps, [each.grad for each in net.parameters()], net.state_dict()))
    torch.testing.assert_close(*results, rtol=0, atol=0)


def test_training_never_takes_the_call_that_would_choose_cudnn(monkeypatch):
    monkeypatch.delattr(functional, "batch_norm")
    (batch,) = batches(1)
    assert StudentTrainer(1, None).step(batch) > 0
