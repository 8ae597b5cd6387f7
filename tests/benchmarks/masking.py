"""What masking costs a flood of log lines, with one known value and with very many."""

import random
import string
import time

from devloop.engine.masker import EventMasker
from devloop.manifests.masking import secrets
from devloop.model.events import Log

LINE = '2027-01-02T10:00:00Z level=info msg="GET /api/items/{} 200" took=12ms from=10.0.0.7 by=curl'


def main():
    masker, chance = EventMasker(), random.Random(1)
    flood = [Log(LINE.format(number), "web") for number in range(50_000)]
    for count in (1, 50_000):
        alphabet = string.ascii_letters + string.digits
        values = ["".join(chance.choices(alphabet, k=24)) for _ in range(count)]
        began = time.process_time()
        secrets.learn(values)
        learned = time.process_time()
        for event in flood:
            masker.mask(event)
        each = (time.process_time() - learned) / len(flood)
        print(f"{count} values: learned in {learned - began:.1f} s, {each * 1e6:.0f} µs a line")


if __name__ == "__main__":
    main()
