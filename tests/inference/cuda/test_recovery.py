import numpy as np

from driftline.inference.cuda.recovery import CAUTIOUS_CALLS, GpuMemoryError, Recovering

BATCH = np.arange(8.0)


class CrampedGpu:
    def __init__(self, room, room_after_release=None):
        self.room, self.room_after_release = room, room_after_release
        self.batches = []

    def __call__(self, values):
        self.batches.append(len(values))
        if len(values) > self.room:
            raise GpuMemoryError
        return [values * 2]

    def release(self):
        self.room = self.room_after_release or self.room


def on_cpu(values):
    return [values * -2]


def test_freeing_memory_comes_before_anything_slower():
    gpu = CrampedGpu(0, room_after_release=8)
    np.testing.assert_array_equal(Recovering(gpu, on_cpu)(BATCH), [BATCH * 2])
    assert gpu.batches == [8, 8]


def test_the_batch_is_halved_until_it_fits_and_stays_so_for_a_while():
    gpu = CrampedGpu(3)
    run = Recovering(gpu, on_cpu)
    np.testing.assert_array_equal(run(BATCH), [BATCH * 2])
    gpu.batches.clear()
    gpu.room = 8
    for _ in range(CAUTIOUS_CALLS):
        run(BATCH)
    assert (set(gpu.batches[:-1]), gpu.batches[-1]) == ({2}, 8)


def test_the_cpu_answers_while_nothing_fits_and_the_gpu_is_tried_again_later():
    gpu = CrampedGpu(0)
    run = Recovering(gpu, on_cpu)
    np.testing.assert_array_equal(run(BATCH), [BATCH * -2])
    gpu.room = 8
    answers = [run(BATCH)[0][1] for _ in range(CAUTIOUS_CALLS)]
    assert answers == [-2] * (CAUTIOUS_CALLS - 1) + [2]
