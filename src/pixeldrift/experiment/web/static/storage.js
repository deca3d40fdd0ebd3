// The browser's storage. It may be blocked, full or cleared, so nothing depends on it alone.

function attempt(use) {
  try {
    return use(localStorage);
  } catch {
    return null;
  }
}

export const recall = (key) => attempt((storage) => storage.getItem(key));
export const remember = (key, text) => attempt((storage) => storage.setItem(key, text));
export const forget = (key) => attempt((storage) => storage.removeItem(key));

export function storageWorks() {
  const key = "pixeldrift-probe";
  remember(key, "yes");
  const works = recall(key) !== null;
  forget(key);
  return works;
}
