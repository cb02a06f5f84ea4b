import { showErrorMessage } from '@jupyterlab/apputils';

/** An action that fails says so: nobody looks in the browser's console. */
export async function reporting(title: string, action: () => Promise<unknown>): Promise<void> {
  try {
    await action();
  } catch (error) {
    void showErrorMessage(title, error as Error);
  }
}
