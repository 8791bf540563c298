"""Orders faults from the emulator, or from the saboteur on a real card, whichever is preloaded."""

import ctypes
import mmap

# tests/emulator/faults.h has them in the same order.
FAULTS = [
    "upload_error",
    "launch_error",
    "query_error",
    "download_error",
    "out_of_memory",
    "skipped_kernel",
    "stalled_kernel",
    "stalled_download",
    "crashed_kernel",
    "wrong_result",
    "zeroed_upload",
]


class Orders(ctypes.Structure):
    """The faults that are to strike one process."""

    _fields_ = (
        ("counts", ctypes.c_long * len(FAULTS)),
        ("spared", ctypes.c_long * len(FAULTS)),
        ("chances", ctypes.c_double * len(FAULTS)),
        ("stall", ctypes.c_double),
    )

    @classmethod
    def in_file(cls, path):
        """Returns the orders of any process whose PULSECOMP_FAULTS names this new file."""
        path.write_bytes(bytes(ctypes.sizeof(cls)))
        with path.open("r+b") as file:
            return cls.from_buffer(mmap.mmap(file.fileno(), 0))

    def inject(self, fault, count=1, chance=1.0, stall=0.0, after=0):
        """Lets `after` opportunities pass. Then `fault` strikes with this chance, `count` times."""
        self.chances[FAULTS.index(fault)], self.stall = chance, stall
        self.spared[FAULTS.index(fault)] = after
        # The count comes last, because it sets the fault off.
        self.counts[FAULTS.index(fault)] = count

    def left(self, fault):
        """Returns how many more times `fault` is to strike."""
        return self.counts[FAULTS.index(fault)]

    def launches_in(self, work):
        """Returns how many kernels are launched while `work()` runs."""
        self.inject("skipped_kernel", after=1 << 30)
        work()
        launches = (1 << 30) - self.spared[FAULTS.index("skipped_kernel")]
        self.inject("skipped_kernel", 0)
        return launches


rig = ctypes.CDLL(None)
EMULATED = hasattr(rig, "emulator_resources")
rig.fault_orders.restype = ctypes.POINTER(Orders)
orders = rig.fault_orders().contents
inject, left = orders.inject, orders.left


def card_bytes_in_use():
    free, total = ctypes.c_size_t(), ctypes.c_size_t()
    rig.cudaMemGetInfo(ctypes.byref(free), ctypes.byref(total))
    return total.value - free.value
