from types import SimpleNamespace

from clearlearn.core.kernel import _CompileNotice


def test_another_librarys_generated_function_compiles_unannounced():
    notice = _CompileNotice()
    notice.on_start(SimpleNamespace(data={"dispatcher": SimpleNamespace(__module__=None)}))
    assert not notice.said
