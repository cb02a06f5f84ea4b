import { showErrorMessage } from '@jupyterlab/apputils';

/** Run an action, and show any error in a dialog, since nobody looks in the browser's console. */
export async function withErrorDialog(
  title: string,
  action: () => Promise<unknown>
): Promise<void> {
  try {
    await action();
  } catch (error) {
    void showErrorMessage(title, error as Error);
  }
}
