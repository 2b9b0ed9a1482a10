"""Label Studio knows its users by number, and a campaign by email. This module joins the two.

Labels that come under a number whose email is not known yet keep that number. When the email is
learnt, it is written into those entries and into exclusions, so that one person is one annotator.
"""

import logging
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from budgetsweep.campaign.entries import Account
from budgetsweep.campaign.label_studio import LabelStudio, as_account
from budgetsweep.campaign.log import CampaignLog
from budgetsweep.data.labels import LabelTable
from budgetsweep.data.spelling import fold, hashed_name
from budgetsweep.errors import BudgetsweepError, InputError, option_name
from budgetsweep.readers.deliveries import Delivery, Label
from budgetsweep.readers.layouts.tools import label_studio as exports
from budgetsweep.readers.table import Table, format_names

logger = logging.getLogger(__name__)

LAYOUT = "label-studio"


def with_emails(log: CampaignLog, names: Sequence[str]) -> list[str]:
    """Replace the names and numbers of Label Studio's users by their emails.

    Args:
        log: The campaign's log.
        names: The entries of `--exclude`, which may be hashed.

    Returns:
        An entry for each. One that is an annotator's id already, or is no known user's, stays.

    Raises:
        InputError: If several users have one of the names.
    """
    if not (names and log.accounts):
        return list(names)
    annotators = {"flagged", *map(hashed_name, _annotators(log))}
    resolved = []
    for name in names:
        emails = [account.email for account in log.accounts if _is_called(account, name)]
        if hashed_name(name) in annotators or not emails:
            resolved.append(name)
        elif len(emails) == 1:
            resolved.append(emails[0])
        else:
            raise InputError(
                f'"{name}" could be {format_names(emails)}. Give {option_name("exclude")} the '
                "email."
            )
    return resolved


def look_up_names(log: CampaignLog, names: Sequence[str]) -> None:
    """Ask the campaign's Label Studio, if it has one, about people whom the log does not know.

    If the server cannot be asked, a warning says why.

    Args:
        log: The campaign's log. It gains the accounts that have those emails or names.
        names: The entries of `--exclude`.
    """
    if not (names and log.label_studio):
        return
    emails = [account.email for account in log.accounts]
    known = {"flagged", *map(hashed_name, [*_annotators(log), *emails])}
    unknown = [name for name in with_emails(log, names) if hashed_name(name) not in known]
    if not unknown:
        return
    try:
        users = LabelStudio(log.label_studio).list_accounts()
    except BudgetsweepError as error:
        logger.warning("Label Studio's users could not be looked up. %s", error)
        return
    # A number that is unknown here may be a vendor's, in a file that has yet to be read.
    unknown = [name for name in unknown if not name.isdecimal()]
    learn(log, [user for user in users if any(_is_called(user, name) for name in unknown)])


def name_users_of_file(log: CampaignLog, delivery: Delivery, table: Table) -> Delivery:
    """Put a file's labels under their users' emails, where it has Label Studio's numbers.

    For an export of Label Studio, new users are learnt from the file, and from the campaign's
    server if it has one that answers.

    Args:
        log: The campaign's log. It gains those accounts.
        delivery: The file's labels.
        table: The file's rows.

    Returns:
        The delivery with those names.
    """
    is_export = exports.recognises(table)
    if is_export:
        learn(log, map(as_account, exports.list_users(table)))
        known = {key for user in log.accounts for key in (user.number, fold(user.email))}
        unknown = {fold(label.annotator) for label in delivery.labels} - known - {""}
        if unknown and log.label_studio:
            with suppress(BudgetsweepError):
                users = LabelStudio(log.label_studio).list_accounts()
                learn(log, [user for user in users if unknown & {user.number, fold(user.email)}])
    return name_users(log, delivery, is_export)


def name_users(log: CampaignLog, delivery: Delivery, is_export: bool) -> Delivery:
    """Put labels under the emails of the known users whose numbers they bear.

    Args:
        log: The campaign's log.
        delivery: Labels that are not in the log yet.
        is_export: Whether they are from Label Studio. Elsewhere, a number that a pilot from another
            tool uses stays that annotator's.

    Returns:
        The delivery with those names.
    """
    taken = set() if is_export else _ids_of_another_tool(log)
    emails = {user.number: user.email for user in log.accounts if user.number not in taken}
    return _renamed(delivery, emails) if emails else delivery


def learn(log: CampaignLog, accounts: Iterable[Account]) -> None:
    """Record users, and put what the log has under their numbers or former emails under the email.

    Args:
        log: The campaign's log. Its accounts, deliveries and exclusions change, and so does a pilot
            that is an export of Label Studio.
        accounts: The users, as they are now.
    """
    known = {account.number: account for account in log.accounts}
    emails = {}
    for account in accounts:
        former = known.get(account.number)
        if not (former and former.email == account.email):
            emails[former.email if former else account.number] = account.email
        known[account.number] = account
    log.accounts = list(known.values())
    if emails:
        _rename_annotators(log, emails)


def _rename_annotators(log: CampaignLog, emails: Mapping[str, str]) -> None:
    """Give annotators new names throughout a log, by a mapping from the old ones.

    A number that a pilot from another tool uses is someone else's, and is renamed only on items
    that had been sent to Label Studio. An exclusion under it then goes on to cover both people.
    """
    shared = _ids_of_another_tool(log) & emails.keys()
    unshared = {old: email for old, email in emails.items() if old not in shared}
    annotators_before = _annotators(log)
    for position, stored in enumerate(log.deliveries):
        sent = [placed for placed in log.rounds[: stored.rounds] if placed.label_studio]
        items = {item.id for placed in sent for item in placed.items}
        log.deliveries[position] = replace(
            stored,
            delivery=_renamed(_renamed(stored.delivery, unshared), emails, items),
            replaced=_with_names(_with_names(stored.replaced, unshared), emails, items),
        )
    if log.pilot.reading.layout == LAYOUT:
        table = log.pilot.labels
        people = [p._replace(name=unshared.get(p.name, p.name)) for p in table.annotators]
        merged = LabelTable.concatenate([replace(table, annotators=tuple(people))])
        log.pilot = replace(log.pilot, labels=merged)

    hashes = {hashed_name(old): [hashed_name(email)] for old, email in unshared.items()}
    new_names = _annotators(log) - annotators_before
    for number in shared:
        if emails[number] in new_names:
            hashes[hashed_name(number)] = [hashed_name(number), hashed_name(emails[number])]

    def rehash(excluded: list[str]) -> list[str]:
        """Return a list of hashed names with the new ones in place of the old."""
        return [new for name in excluded for new in hashes.get(name, [name])]

    log.excluded = rehash(log.excluded)
    log.deliveries = [replace(entry, excluded=rehash(entry.excluded)) for entry in log.deliveries]


def _renamed(
    delivery: Delivery, emails: Mapping[str, str], items: Collection[str] | None = None
) -> Delivery:
    """Rename annotators in a delivery's labels and unknown rows, on `items` alone if given."""
    unknown = [
        row | {"by": emails[row["by"]]}
        if row.get("by") in emails and (items is None or row.get("item") in items)
        else row
        for row in delivery.unknown
    ]
    return replace(delivery, labels=_with_names(delivery.labels, emails, items), unknown=unknown)


def _with_names(
    labels: list[Label], emails: Mapping[str, str], items: Collection[str] | None = None
) -> list[Label]:
    """Rename the annotators of some labels by a mapping, on `items` alone if those are given."""
    return [
        label._replace(annotator=emails[label.annotator])
        if label.annotator in emails and (items is None or label.item in items)
        else label
        for label in labels
    ]


def _is_called(account: Account, name: str) -> bool:
    """Say whether a name, which may be hashed, is a user's number, email or full name."""
    return hashed_name(name) in map(hashed_name, filter(None, account))


def _annotators(log: CampaignLog) -> set[str]:
    """Return the ids of the people in the pilot and in all deliveries, whatever their state."""
    names = {label.annotator for stored in log.deliveries for label in stored.delivery.labels}
    return (names - {""}) | {person.name for person in log.pilot.labels.by_people.annotators}


def _ids_of_another_tool(log: CampaignLog) -> set[str]:
    """Return the pilot's annotators' ids that are numbers, unless it is from Label Studio."""
    if log.pilot.reading.layout == LAYOUT:
        return set()
    people = log.pilot.labels.by_people.annotators
    return {person.name for person in people if person.name.isdecimal()}
