import * as React from 'react';

/** A translated sentence with an element in place of its `%1`, which `text` must still have. */
export function Sentence(props: React.PropsWithChildren<{ text: string }>): React.ReactElement {
  const [before, after] = props.text.split('%1');
  return (
    <>
      {before}
      {props.children}
      {after}
    </>
  );
}
