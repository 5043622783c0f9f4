"""Turning threads into greenlets, so that thousands of connections cost little."""

import signal
import sys
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ssl import SSLContext


def prepare() -> None:
    """Call it before any thread, lock or socket is made."""
    from gevent import events, monkey

    if monkey.is_module_patched("socket"):
        return
    # For each module that it patches, gevent would search every installed package for plugins.
    events.notify_and_call_entry_points = events.notify  # type: ignore[attr-defined]
    # Looking for existing locks would visit every object of a large inventory.
    monkey.patch_thread(existing_locks=False)
    # Patching ssl after it has been imported breaks it.
    monkey.patch_all(thread=False, ssl="ssl" not in sys.modules)
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        _send_interrupts_to_this_greenlet()


def tls_context() -> "SSLContext":
    """A client's, which holds up no other greenlet even where `prepare` left ssl unpatched."""
    import ssl

    monkey = sys.modules.get("gevent.monkey")
    if not (monkey and monkey.is_module_patched("socket")):
        return ssl.create_default_context()
    import gevent.ssl

    context = gevent.ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.load_default_certs()
    return context


def _send_interrupts_to_this_greenlet() -> None:
    """Python raises Ctrl-C in whichever greenlet is running, where it would end only that one."""
    import gevent

    main = gevent.getcurrent()

    def interrupt(*_: object) -> None:
        if gevent.getcurrent() is main:
            raise KeyboardInterrupt
        gevent.get_hub().loop.run_callback_threadsafe(main.throw, KeyboardInterrupt)

    signal.signal(signal.SIGINT, interrupt)
