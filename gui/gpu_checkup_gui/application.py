"""Starting the window."""

import gc
import signal
import sys
from types import TracebackType
from typing import TYPE_CHECKING

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QApplication

from gpu_checkup import __version__
from gpu_checkup.repair.register import recover_all
from gpu_checkup_gui import theme
from gpu_checkup_gui.controller import Controller
from gpu_checkup_gui.language import apply_language
from gpu_checkup_gui.settings import Settings
from gpu_checkup_gui.text import PRODUCT

if TYPE_CHECKING:
    from gpu_checkup_gui.main_window import MainWindow


def run_window(path: str | None = None, language: str | None = None) -> int:
    """Opens the window, on `path` or else already checking the Python most likely meant."""
    application = create_application()
    stops: list[int] = []  # one may come while the window is still being opened
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda number, frame: stops.append(number))
    while True:
        apply_language(application, language)
        window = open_window(application, path)
        status = _run(application, window, stops)
        if window.reopen_in is None:
            return status
        language, path = window.reopen_in, window.controller.view.bundle or None
        window.deleteLater()


def _run(application: QApplication, window: "MainWindow", stops: list[int]) -> int:
    _report_exceptions_in(window)

    def close_if_asked() -> None:
        if stops:
            stops.clear()
            # Apart from the heartbeat, which must go on while closing asks a question.
            QTimer.singleShot(0, lambda: window.close() or application.exit())

    # Python handles a signal only when Python code runs, which an idle event loop never does.
    heartbeat = QTimer(window, interval=250)
    heartbeat.timeout.connect(close_if_asked)
    heartbeat.start()
    try:
        return application.exec()
    finally:
        window.controller.shut_down()


def create_application() -> QApplication:
    if _is_wine():
        QApplication.setDesktopSettingsAware(False)  # Qt aborts on a WinRT class that Wine lacks
    # The engine's threads parse files in Python, and the window waits this long each time it needs a turn.
    sys.setswitchinterval(0.0005)
    existing = QApplication.instance()
    application = existing if isinstance(existing, QApplication) else QApplication(sys.argv[:1])
    application.setApplicationName(PRODUCT)
    application.setApplicationVersion(__version__)
    application.setWindowIcon(theme.application_icon())
    theme.follow_system(application)
    return application


def build_window(application: QApplication, controller: Controller | None = None) -> "MainWindow":
    from gpu_checkup_gui.main_window import MainWindow

    return MainWindow(controller)


def open_window(application: QApplication, path: str | None = None) -> "MainWindow":
    """The check starts first, so that its children ask the driver while the window is built."""
    recovered = recover_all()  # before the check, which must not see a half-made repair
    gc.disable()  # all that is made here is kept
    controller = Controller(application, Settings())
    if path is None:
        controller.start()
    window = build_window(application, controller)
    window.show()
    gc.freeze()  # a full collection over Qt's bindings stops every thread for 50 ms
    gc.enable()
    if recovered:
        from gpu_checkup_gui.repairing import say

        say(window, "\n\n".join(recovered))
    if path is not None:
        window.open_paths([path])
    return window


def _report_exceptions_in(window: "MainWindow") -> None:
    def report(kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
        if sys.stderr:
            sys.__excepthook__(kind, error, trace)
        window.report_crash(error)

    sys.excepthook = report


def _is_wine() -> bool:
    if sys.platform == "win32":
        import ctypes

        return hasattr(ctypes.WinDLL("ntdll"), "wine_get_version")
    return False
