"""From a config to a planner: all that can be checked without writing or connecting."""

from budgetsweep.config.schema import Config
from budgetsweep.store.folds import kept_splits
from budgetsweep.store.ownership import refuse_foreign_files
from budgetsweep.store.store import Store
from budgetsweep.sweep.dataset_models import find_dataset_models, load_datasets
from budgetsweep.sweep.planner import Planner
from budgetsweep.tracking.target import Target


def prepare(config: Config) -> tuple[Store, Planner]:
    datasets = load_datasets(config)
    store = Store(config.destination)
    refuse_foreign_files(store)
    Target.of(config.tracking, config.name, store)
    subjects = find_dataset_models(config, datasets, store.manifest)
    return store, Planner(config, subjects, kept_splits(store, datasets, config.holdout))
