import './base.css';
import './sidebar.css';
import './session.css';
import './cards.css';
import './checkpoints.css';
import './changes.css';
import './access.css';
import './outputs.css';
