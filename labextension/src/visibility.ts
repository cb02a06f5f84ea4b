import { MessageLoop } from '@lumino/messaging';
import { Signal } from '@lumino/signaling';
import type { Widget } from '@lumino/widgets';
import type { ILiveModel } from './tokens';

/** Tracks whether a person can see a widget: it is shown, and so is its browser tab. */
export class Visibility {
  constructor(private readonly _widget: Widget) {
    MessageLoop.installMessageHook(_widget, (_, { type }) => {
      if (/^after-(show|hide|attach|detach)$/.test(type)) {
        // A hook runs before the widget has handled the message and set its flags.
        queueMicrotask(this._update);
      }
      return true;
    });
    document.addEventListener('visibilitychange', this._update);
    _widget.disposed.connect(() => {
      document.removeEventListener('visibilitychange', this._update);
      this._update();
    });
    this._update();
  }

  isVisible = false;
  readonly changed = new Signal<this, boolean>(this);

  private readonly _update = (): void => {
    const visible = this._widget.isVisible && !this._widget.isDisposed && !document.hidden;
    if (visible !== this.isVisible) {
      this.isVisible = visible;
      this.changed.emit(visible);
    }
  };
}

/** Keep the model current whenever a person can see the widget. */
export function watchWhileVisible(model: ILiveModel, widget: Widget): void {
  const visibility = new Visibility(widget);
  let unwatch = visibility.isVisible ? model.watch() : null;
  visibility.changed.connect((_, visible) => {
    unwatch?.();
    unwatch = visible ? model.watch() : null;
  });
}
