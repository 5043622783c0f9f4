"""`notify`: posts each run's news, and keeps for a later run what could not be posted."""

import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress

from reconciler.api.site import Site
from reconciler.api.webhook import Webhook
from reconciler.engine.run import Seen
from reconciler.engine.store import Store
from reconciler.model.alerts import RUN, Alert, News
from reconciler.model.errors import FailedError
from reconciler.model.run import Run


class Notifier:
    def __init__(self, warn: Callable[[Iterable[str]], None]) -> None:
        self._warn: Callable[[str], None] = lambda message: warn([f"notify: {message}"])
        self.webhook = Webhook(self._warn)
        self._store: Store | None = None
        self._outage: Alert | None = None
        """A failure that has been posted, but that the state could not be told of."""

    def tell(self, site: Site, store: Store, run: Run, seen: Seen | None, *, again: bool) -> None:
        """`again` is a loop. With no state, a single run can't know if it is the first to fail."""
        assert site.policy.notify
        self._store = store
        if seen and seen.news:
            news = self._after_outage(seen.news, run)
        elif run.status == "failed" and again and not self._outage:
            causes = (*(problem.message for problem in run.plan.problems), *run.errors)
            self._outage = Alert("failed", RUN, " ".join(causes), run.plan.time)
            news = News((self._outage,))
        else:
            news = News()
        texts = list(_texts(seen.outbox if seen else b""))
        if news.raised or news.cleared:
            from reconciler.report.news import render_news

            fleet = site.policy.source + (" (simulated)" if site.inventory.simulated else "")
            texts.append(render_news(news, fleet, run.plan.time))
        self.webhook.post(site.policy.notify.webhook_env, texts)

    def close(self) -> None:
        if (left := self.webhook.close()) and self._store:
            try:
                self._store.add_to_outbox("".join(f"\n{json.dumps(t)}" for t in left).encode())
            except FailedError as error:
                self._warn(f"what was not posted is lost. {error}")

    def _after_outage(self, news: News, run: Run) -> News:
        """From here on the state knows whether runs still fail."""
        outage, self._outage = self._outage, None
        if not outage:
            return news
        raised, cleared = (
            [a for a in some if a.subject != RUN] for some in (news.raised, news.cleared)
        )
        is_over = not (run.plan.problems or run.errors)
        return News(tuple(raised), (*cleared, outage) if is_over else tuple(cleared))


def _texts(outbox: bytes) -> Iterator[str]:
    for line in outbox.split(b"\n"):
        with suppress(ValueError):
            yield str(json.loads(line))
