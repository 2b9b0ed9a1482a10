"""A list of `next`, as it comes back from each tool. Rows have its columns, `label` and `who`."""

import json
from pathlib import Path

import pandas as pd

UPLOADED = ["id", "tweet", "labels_so_far", "labels_to_buy", "budgetsweep_id"]


def _tasks(rows):
    for number, (_, item_rows) in enumerate(rows.groupby("budgetsweep_id", sort=False), 1):
        yield (
            number,
            json.loads(item_rows[UPLOADED].iloc[0].to_json()),
            list(item_rows.itertuples()),
        )


def _lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def _number(rows):
    return rows.groupby("budgetsweep_id", sort=False).ngroup() + 1


def filled_in(rows):
    return rows[[*UPLOADED, "label"]].to_csv(index=False)


def ids_alone(rows):
    return rows[["id", "label"]].to_csv(index=False)


def texts_alone(rows):
    shouted = '"' + rows.tweet.str.upper().str.replace(" ", "  ") + "”"
    return pd.DataFrame({"sentence": shouted, "verdict": rows.label.str.title()}).to_csv(
        index=False
    )


def vendors_ids(rows):
    table = rows.assign(task_id=_number(rows), worker=rows.who)
    return table[["task_id", "id", "worker", "label"]].to_csv(index=False)


def wide(rows):
    turns = rows.assign(turn="label_" + (rows.groupby("id").cumcount() + 1).astype(str))
    return turns.pivot(index=["id", "budgetsweep_id"], columns="turn", values="label").to_csv()


def label_studio(rows):
    def annotation(row):
        result = {"from_name": "kind", "type": "choices", "value": {"choices": [row.label]}}
        return {"completed_by": row.who, "result": [result], "was_cancelled": False}

    return json.dumps(
        [
            {"id": n, "data": data, "annotations": list(map(annotation, labels))}
            for n, data, labels in _tasks(rows)
        ]
    )


def label_studio_csv(rows):
    columns = {
        "id": _number(rows),
        "annotator": rows.who,
        "annotation_id": range(len(rows)),
        "lead_time": 1.5,
    }
    return rows[UPLOADED].assign(**columns, kind=rows.label).to_csv(index=False)


def mturk(rows):
    columns = {
        "HITId": "H" + _number(rows).astype(str),
        "WorkerId": rows.who,
        "AssignmentStatus": "Approved",
    }
    return (
        rows[UPLOADED]
        .add_prefix("Input.")
        .assign(**columns, **{"Answer.kind": rows.label})
        .to_csv(index=False)
    )


def toloka(rows):
    columns = {
        "OUTPUT:kind": rows.label,
        "ASSIGNMENT:task_id": _number(rows),
        "ASSIGNMENT:worker_id": rows.who,
    }
    return rows[UPLOADED].add_prefix("INPUT:").assign(**columns).to_csv(index=False, sep="\t")


def appen(rows):
    columns = {
        "_unit_id": _number(rows),
        "_worker_id": rows.who,
        "_id": range(len(rows)),
        "kind": rows.label,
    }
    return rows[UPLOADED].assign(**columns, kind_gold="").to_csv(index=False)


def prodigy(rows):
    return _lines(
        {"text": data["tweet"], "meta": {"id": data["id"]}, "_input_hash": n, "_task_hash": n}
        | {"options": [], "accept": [row.label], "answer": "accept", "_annotator_id": row.who}
        for n, data, labels in _tasks(rows)
        for row in labels
    )


def argilla(rows):
    return _lines(
        {
            "id": f"uuid-{n}",
            "fields": {"text": data["tweet"]},
            "metadata": {"budgetsweep_id": data["budgetsweep_id"]},
        }
        | {"responses": {"kind": [{"value": row.label, "user_id": row.who} for row in labels]}}
        for n, data, labels in _tasks(rows)
    )


def doccano(rows):
    first = rows.drop_duplicates("id").itertuples()
    return _lines(
        {"id": n, "text": row.tweet, "label": [row.label], "Comments": []}
        for n, row in enumerate(first)
    )


def potato(rows):
    boxes = {
        f"kind:::{name}": (rows.label == name).map({True: name, False: ""})
        for name in set(rows.label)
    }
    columns = {"user": rows.who, "instance_id": rows.id, "displayed_text": rows.tweet}
    return pd.DataFrame(columns | boxes).to_csv(index=False, sep="\t")


def sagemaker(rows):
    def annotation(row):
        return {
            "workerId": row.who,
            "annotationData": {"content": json.dumps({"kind": {"label": row.label}})},
        }

    return json.dumps(
        [
            {
                "datasetObjectId": str(n),
                "dataObject": {"content": data["tweet"]},
                "annotations": list(map(annotation, labels)),
            }
            for n, data, labels in _tasks(rows)
        ]
    )


def zooniverse(rows):
    records = [
        {"classification_id": f"{n}{turn}", "user_name": row.who, "subject_ids": n}
        | {
            "annotations": json.dumps([{"task": "T0", "value": row.label}]),
            "subject_data": json.dumps({n: data}),
        }
        for n, data, labels in _tasks(rows)
        for turn, row in enumerate(labels)
    ]
    return pd.DataFrame(records).to_csv(index=False)


def google_forms(rows):
    table = rows.pivot(index="who", columns="tweet", values="label")
    return (
        table.rename_axis("Email Address")
        .reset_index()
        .assign(Timestamp="2026-01-05")
        .to_csv(index=False)
    )


ONE_PER_ITEM = [doccano]
SHAPES = [filled_in, ids_alone, texts_alone, vendors_ids, wide, label_studio, label_studio_csv]
SHAPES += [mturk, toloka, appen, prodigy, argilla, potato, sagemaker, zooniverse, google_forms]


def write(shape, rows, path):
    Path(path).write_text(shape(rows))
    return path
