"""One tag of a multi-label sweep, in a line."""

from typing import Any

import numpy as np

from budgetsweep.scoring.agreement import krippendorff_alpha
from budgetsweep.scoring.cartography import REGIONS
from budgetsweep.scoring.maps import Maps
from budgetsweep.scoring.study import Study


def tag_summary(study: Study, maps: Maps) -> dict[str, Any]:
    """At the dearest budget, over its seeds."""
    rows, counts = study.compared, study.data.counts
    dearest = rows.index[rows.cost >= 0.95 * rows.cost.max()]
    pvi = np.concatenate(
        [study.scores[n].per_item["v_information_bits_calibrated"] for n in dearest]
    )
    regions = [maps.regions[n] for n in dearest if n in maps.regions]
    return {
        "tag": study.data.classes[1],
        "ticked": float(counts[:, 1].sum() / counts.sum()),
        "alpha": krippendorff_alpha(counts),
        "v_information_bits": float(pvi.mean()),
        "negative_pvi": float((pvi < 0).mean()),
        "hard": float((np.concatenate(regions) == REGIONS.index("hard")).mean())
        if regions
        else None,
    }
