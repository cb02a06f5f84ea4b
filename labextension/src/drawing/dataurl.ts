/** The body of a reply as a data URL, by default of the reply's own type. */
export async function toDataUrl(response: Response, type?: string): Promise<string> {
  if (!response.ok) {
    throw new Error(`${response.url}: ${response.status} ${response.statusText}`);
  }
  const body = await response.blob();
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result as string);
    reader.onerror = () => reject(new Error(reader.error?.message));
    reader.readAsDataURL(new Blob([body], { type: type ?? body.type }));
  });
}
