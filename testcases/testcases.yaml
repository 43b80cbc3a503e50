# Model-labelled examples on the corpus in corpus/: the rules of an invented company, and no legal advice.

- id: tc-01
  prompt: Welche Kündigungsfrist gilt nach zehn Jahren Betriebszugehörigkeit?
  expected_documents: [kuendigungsfristen.md]

- id: tc-02
  prompt: Wie lang ist die Kündigungsfrist während und nach der Probezeit?
  expected_documents: [probezeit.md, kuendigungsfristen.md]

- id: tc-03
  prompt: Wann verfällt mein Resturlaub?
  expected_documents: [urlaubsordnung.md]

- id: tc-04
  prompt: Was passiert mit meinen Urlaubstagen bei Krankheit, und wann brauche ich ein Attest?
  expected_documents: [urlaubsordnung.md, krankmeldung.md]

- id: tc-05
  prompt: Welche Pause und welche Ruhezeit stehen mir zu?
  expected_documents: [arbeitszeit.md]

- id: tc-06
  prompt: Wie werden Überstunden vergütet, und wer muss ihrer Anordnung zustimmen?
  expected_documents: [ueberstunden.md, betriebsrat.md]

- id: tc-07
  prompt: Wer hat besonderen Kündigungsschutz?
  expected_documents: [elternzeit.md, mutterschutz.md]

- id: tc-08
  prompt: Wie wehre ich mich gegen eine Abmahnung?
  expected_documents: [abmahnung.md]

- id: tc-09
  prompt: Ist eine Kündigung ohne Anhörung des Betriebsrats wirksam?
  expected_documents: [betriebsrat.md]

- id: tc-10
  prompt: Wann bekomme ich ein Zwischenzeugnis?
  expected_documents: [arbeitszeugnis.md]

- id: tc-11
  prompt: Wie oft darf eine Befristung ohne Sachgrund verlängert werden?
  expected_documents: [befristung.md]

- id: tc-12
  prompt: Darf ich im Homeoffice auch aus dem Ausland arbeiten?
  expected_documents: [homeoffice.md]
  notes: A follow-up question, written to stand alone, since LightRAG retrieves by the prompt only.
