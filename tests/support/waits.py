import warnings

import torch


def never_waits(work):
    """Do the work, and tell whether it got by without reading a result from the GPU."""
    with warnings.catch_warnings(record=True, action="always") as caught:
        usual = torch.cuda.get_sync_debug_mode()
        torch.cuda.set_sync_debug_mode("warn")
        try:
            work()
        finally:
            torch.cuda.set_sync_debug_mode(usual)
    return not any("synchronizing CUDA operation" in str(each.message) for each in caught)
