// The connection to the server.

// The server speaks at least every 10 s.
const longestSilence = 25_000;

// follow calls changed with every entry whenever there is news, and with a reason while those are not live.
export function follow(changed) {
  let entries = new Map();
  let source, watchdog;

  function close() {
    source?.close();
    clearTimeout(watchdog);
  }

  function expectNews() {
    clearTimeout(watchdog);
    watchdog = setTimeout(() => {
      changed(entries, 'lost');
      open();
    }, longestSilence);
  }

  function open() {
    close();
    expectNews();
    let next;
    source = new EventSource('events');
    source.onopen = () => (next = new Map());
    source.onerror = () => changed(entries, 'lost');
    source.onmessage = (event) => {
      expectNews();
      const {put = {}, drop = []} = JSON.parse(event.data);
      for (const [key, value] of Object.entries(put)) next.set(key, value);
      for (const key of drop) next.delete(key);
      // What a page had stands until a restarted server has something to say.
      if (next.size) changed((entries = next), '');
    };
  }

  // A browser has six connections for all tabs, and a cluster is read only while someone looks.
  document.addEventListener('visibilitychange', () => {
    changed(entries, 'hidden');
    if (document.hidden) close();
    else open();
  });
  if (!document.hidden) open();
}
