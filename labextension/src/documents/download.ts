/** The browser may first ask where to save, so a blob's URL has to stay valid for a while. */
const BLOB_LIFETIME_MS = 60_000;

/** Have the browser save what is at a URL as a file. */
export function downloadUrl(url: string, name: string): void {
  const link = document.createElement('a');
  link.href = url;
  link.download = name;
  link.click();
}

/** Have the browser save a blob as a file. */
export function downloadBlob(blob: Blob, name: string): void {
  const url = URL.createObjectURL(blob);
  downloadUrl(url, name);
  setTimeout(() => URL.revokeObjectURL(url), BLOB_LIFETIME_MS);
}
