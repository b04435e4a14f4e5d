import subprocess
import sys
import time
from statistics import median

import psutil
from toys import TINY

CHOICES = TINY | {
    "frames": 240_000,
    "eval_episodes": 2,
    "eval_period_frames": 10_000,
    "save_period_seconds": 0.5,
}


def test_memory_is_flat_over_thirty_fillings_of_the_replay(tmp_path):
    code = f"import repro; repro.train('ms_pacman', {str(tmp_path)!r}, **{CHOICES!r})"
    sizes = []
    with psutil.Popen([sys.executable, "-c", code], stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            sizes.append(process.memory_info().rss / 1e6)
            time.sleep(0.2)
        assert process.wait() == 0
    quarter = len(sizes) // 4
    early, late = median(sizes[quarter : 2 * quarter]), median(sizes[-quarter:])
    print(f"{early:.0f} MB in the second quarter, and {late:.0f} MB in the last")
    assert late < early + 15  # keeping every frame would add over 50
