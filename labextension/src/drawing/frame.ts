import type { TranslationBundle } from '@jupyterlab/translation';
import { Widget } from '@lumino/widgets';
import { linkedPath } from '../paths';
import type { IClient } from '../tokens';
import type { IGuestMessage } from './guest';

/** A taller output scrolls inside its frame. */
const MAX_HEIGHT_PX = 1200;

/** The most hosts that one output can ask for. */
const MAX_ORIGINS = 20;

const MAX_LINK_LENGTH = 300;

/** Each frame has its own copy of a chart library, so only this many stay loaded out of sight. */
const MAX_FRAMES_OUT_OF_SIGHT = 10;

/** The one that has been out of sight for longest comes first. */
const framesOutOfSight = new Set<SandboxedFrame>();

/**
 * Shows untrusted HTML, and runs its scripts, where it can reach neither Jupyter nor the network.
 *
 * The frame has an opaque origin, and the server gives it its content policy: see `api/frame.py`.
 * The person can allow the hosts that it has tried, for this frame alone.
 */
export class SandboxedFrame extends Widget {
  /** `html` comes from `PageBuilder`. `_folder` is where its relative links start. */
  constructor(
    private readonly _html: string,
    private readonly _client: IClient,
    private readonly _trans: TranslationBundle,
    private readonly _folder: string
  ) {
    super();
    this.addClass('jp-ExecAgent-frame');
    this._notice.className = 'jp-ExecAgent-notice';
    this._notice.setAttribute('role', 'status');
    this._frame.title = _trans.__('Output of the agent’s code');
    this._frame.sandbox.add('allow-scripts');
    this._frame.referrerPolicy = 'no-referrer';
    this.node.append(this._notice, this._frame);
    window.addEventListener('message', this._onMessage);
    this._observer.observe(this.node);
  }

  override dispose(): void {
    window.removeEventListener('message', this._onMessage);
    this._observer.disconnect();
    framesOutOfSight.delete(this);
    super.dispose();
  }

  private _onVisibilityChanged(isInSight: boolean): void {
    framesOutOfSight.delete(this);
    if (isInSight && !this._isLoaded) {
      this._load();
    } else if (!isInSight && this._isLoaded) {
      framesOutOfSight.add(this);
      for (const frame of [...framesOutOfSight].slice(0, -MAX_FRAMES_OUT_OF_SIGHT)) {
        frame._unload();
      }
    }
  }

  /** The frame keeps its height, so that nothing around it moves. */
  private _unload(): void {
    framesOutOfSight.delete(this);
    this._isLoaded = false;
    this._navigate('about:blank');
  }

  /** A frame that is in the page would add an entry to the browser's history. */
  private _navigate(url: string): void {
    this._frame.remove();
    this._frame.src = url;
    this._notice.after(this._frame);
  }

  private _load(): void {
    this._isLoaded = true;
    this._blocked.clear();
    this._notice.replaceChildren();
    this._navigate(this._client.frameUrl([...this._allowed]));
  }

  private readonly _onMessage = ({ source, data }: MessageEvent<unknown>): void => {
    const outer = this._frame.contentWindow;
    if (!outer || !source) {
      return;
    }
    if (source === outer) {
      // It has loaded. That happens again each time Lab moves the frame in the page.
      outer.postMessage({ html: this._html, title: this._frame.title }, '*');
    } else if (outer.length > 0 && source === outer[0]) {
      const { height, blocked, link } = Object(data) as Record<keyof IGuestMessage, unknown>;
      if (typeof height === 'number' && height > 0) {
        const pixels = Math.min(Math.ceil(height), MAX_HEIGHT_PX);
        this.node.style.setProperty('--jp-exec-agent-frame-height', `${pixels}px`);
      }
      if (typeof blocked === 'string') {
        this._onBlocked(blocked);
      }
      if (typeof link === 'string') {
        this._offerLink(link);
      }
    }
  };

  private _onBlocked(url: string): void {
    const origin = /^(?:https?|wss?):\/\/[a-z\d.-]{1,253}(?::\d{1,5})?(?=\/|$)/.exec(url)?.[0];
    const isFull = this._blocked.size + this._allowed.size >= MAX_ORIGINS;
    if (!origin || isFull || this._allowed.has(origin) || this._blocked.has(origin)) {
      return;
    }
    const trans = this._trans;
    if (origin.endsWith(`//${new URL(this._frame.src).host}`)) {
      if (this._blocked.size === 0) {
        this._notice.textContent = trans.__(
          'Part of this output is missing: it asked Jupyter for a file, which no output may do.'
        );
      }
      return;
    }
    this._blocked.add(origin);
    const origins = [...this._blocked];
    const allow = document.createElement('button');
    allow.className = 'jp-ExecAgent-textButton';
    allow.textContent = trans.__('Allow for this output');
    allow.onclick = () => {
      origins.forEach(allowed => this._allowed.add(allowed));
      this._load();
      this._frame.focus();
    };
    const message = trans.__(
      'This output was kept from reaching %1. If you allow that, it can also send data there.',
      origins.map(blocked => blocked.replace('https://', '')).join(', ')
    );
    this._notice.replaceChildren(message, allow);
  }

  /** A script can claim a click, so the link opens only by a second one, outside the frame. */
  private _offerLink(url: string): void {
    const path = linkedPath(this._client, url, this._folder);
    if (path !== null || /^(https?|mailto):/i.test(url)) {
      const link = document.createElement('a');
      link.href = path === null ? url : this._client.fileUrl(path);
      link.textContent = path ?? url.slice(0, MAX_LINK_LENGTH);
      link.target = '_blank';
      link.rel = 'noopener noreferrer';
      this._linkNotice.className = 'jp-ExecAgent-notice';
      this._linkNotice.setAttribute('role', 'status');
      this._linkNotice.replaceChildren(this._trans.__('This link leads to:'), ' ', link);
      this.node.append(this._linkNotice);
    }
  }

  private readonly _observer = new IntersectionObserver(entries =>
    this._onVisibilityChanged(entries.at(-1)?.isIntersecting ?? false)
  );
  private _isLoaded = false;
  private readonly _frame = document.createElement('iframe');
  private readonly _notice = document.createElement('p');
  private readonly _linkNotice = document.createElement('p');
  private readonly _allowed = new Set<string>();
  private readonly _blocked = new Set<string>();
}
